#include "release/ab_judging.h"

#include <algorithm>
#include <numeric>
#include <random>
#include <vector>

#include "arena/pair_judge.h"
#include "base/error_context.h"
#include "base/wait.h"
#include "release/ab_ledger.h"
#include "release/battle_replies.h"
#include "release/yielding.h"

namespace slipway {
namespace {

constexpr int max_failed_battles_in_a_row = 4;
/// If this many battles from the start have no verdict, the judge cannot do the job.
constexpr std::uint64_t trial_battles = 10;
constexpr double max_battle_delay_s = 5;

/// Goes through all prompts before it repeats one. The order is shuffled, since files are often sorted by topic and a
/// test may stop early. It depends only on the test, so that a restart goes on where it was.
std::size_t prompt_in_turn(const AbTest& test) {
  const std::uint64_t turn = test.results.battles() + test.skipped;
  std::vector<std::size_t> order(test.prompts);
  std::ranges::iota(order, 0);
  std::seed_seq seed{static_cast<std::uint64_t>(test.id), turn / test.prompts};
  std::ranges::shuffle(order, std::mt19937_64{seed});
  return order[turn % test.prompts];
}

void wait_for_battle_turn(Platform& platform, const AbSettings& settings) {
  while (!can_reply(platform, settings.challenger) || !can_reply(platform, settings.champion)) {
    sleep_unless_interrupted(0.1);
  }
  yield_to_clients(platform.router(), max_battle_delay_s);
}

}  // namespace

void judge_ab_test(Platform& platform, BattleLog& battles, std::int64_t id) {
  AbLedger tests{platform.database()};
  const AbSettings settings = tests.test(id).settings;
  const std::vector<Opening> prompts = tests.prompts(id);
  const PairJudge judge =
      within("the judge cannot be used", [&] { return open_pair_judge(*settings.judge, platform.options().threads); });
  int failures = 0;
  std::size_t refusals = 0;
  for (AbTest test = tests.test(id); test.is_open() && !test.has_ended_battles(); test = tests.test(id)) {
    wait_for_battle_turn(platform, settings);
    const std::size_t prompt = prompt_in_turn(test);
    try {
      const Battle battle =
          fight_battle(platform, settings.challenger, settings.champion, prompts[prompt], {}, throw_if_interrupted);
      const std::optional<Outcome> verdict = judge(battle.opening, battle.reply_a, battle.reply_b);
      if (!verdict && test.results.wins + test.results.losses == 0 &&
          test.unreadable + 1 >= std::min(trial_battles, settings.max_battles)) {
        throw Error{Kind::check_failed, "the judge does not answer with A, B or tie; use another judge"};
      }
      battles.add_judged(battle, verdict, id);
      failures = 0;
      refusals = 0;
    } catch (const Error& error) {
      const Kind kind = error.kind();
      if (kind == Kind::bad_input) {
        // Two passes in a row hold every prompt at least once.
        if (++refusals >= std::min(2 * prompts.size(), 100UZ)) throw error.within("the prompts are refused");
        log_info("prompt {} is skipped: {}", prompt + 1, error.what());
        tests.count_skipped(id);
      } else if (kind == Kind::interrupted || kind == Kind::check_failed || kind == Kind::unauthorized ||
                 ++failures == max_failed_battles_in_a_row) {
        throw;
      } else {
        log_info("trying again: {}", error.what());
        sleep_unless_interrupted(failures);
      }
    }
  }
}

}  // namespace slipway
