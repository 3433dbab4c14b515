#include "release/ab_tests.h"

#include <algorithm>
#include <chrono>
#include <exception>
#include <utility>

#include "arena/chat_model.h"
#include "arena/prompts.h"
#include "base/interrupt.h"
#include "base/progress.h"
#include "base/task_scope.h"
#include "release/ab_judging.h"
#include "release/battle_replies.h"
#include "release/names.h"
#include "release/stage_list.h"

namespace slipway {
namespace {

constexpr std::chrono::milliseconds ab_round{100};

std::string ab_cause(const AbTest& test) { return fmt::format("A/B test {}", test.id); }

std::string ab_result_line(const AbTest& test) {
  constexpr std::string_view endings[] = {"wins against", "loses to", "shows no difference from"};
  return fmt::format("{} {} {}, with {}, {} and {}", test.settings.challenger,
                     endings[std::to_underlying(*test.outcome())], test.settings.champion,
                     format_counted(test.results.wins, "win"), format_counted(test.results.losses, "loss", "losses"),
                     format_counted(test.results.ties, "tie"));
}

std::optional<Error> failure_of_judging(Platform& platform, BattleLog& battles, std::int64_t id) {
  try {
    judge_ab_test(platform, battles, id);
    return std::nullopt;
  } catch (...) {
    return current_error();
  }
}

}  // namespace

void AbTests::start() {
  keeper_ = std::jthread{[this](const std::stop_token& stop) {
    for (std::string trouble; !stop.stop_requested() && !interrupted(); std::this_thread::sleep_for(ab_round)) {
      try {
        const TaskScope scope{stop, [](std::string_view) {}};
        const std::scoped_lock lock{mutex_};
        advance();
        trouble.clear();
      } catch (const std::exception& error) {
        const bool is_news = std::exchange(trouble, error.what()) != error.what();
        if (is_news && !stop.stop_requested() && !interrupted()) log_info("The A/B tests are waiting: {}", trouble);
      }
    }
  }};
}

AbTest AbTests::queue(AbSettings settings, std::vector<Opening> prompts) {
  settings.challenger = platform_.resolve(settings.challenger);
  settings.champion = platform_.resolve(settings.champion);
  if (settings.challenger == settings.champion) {
    throw Error{Kind::bad_input, "the challenger and the champion are both {}; give the ids of two releases",
                settings.champion};
  }
  if (!settings.judge && !prompts.empty()) {
    throw Error{Kind::bad_input, "prompts are for a judge; name one, or leave them out to let people vote"};
  }
  if (settings.judge && is_judge_url(*settings.judge)) check_judge_url(*settings.judge);
  if (settings.judge && prompts.empty()) prompts = built_in_prompts();

  const std::scoped_lock lock{mutex_};
  for (const AbTest& test : ledger().open()) {
    if (!test.involves(settings.challenger) || !test.involves(settings.champion)) continue;
    if (test.settings == settings && ledger().prompts(test.id) == prompts) return test;
    throw Error{Kind::bad_input,
                "{} compares these two already, with other settings; `slipway ab {} {} --cancel` ends it",
                ab_cause(test), settings.challenger, settings.champion};
  }
  for (const std::string& id : {settings.challenger, settings.champion}) {
    if (const std::string status = platform_.status(id); !is_serving(status)) {
      throw Error{Kind::bad_input, "{} is {}, and only a deployed release can be tested", id, status};
    }
  }
  const AbTest test = ledger().test(ledger().add(settings, prompts));
  log(test, fmt::format("{} challenges {}", settings.challenger, settings.champion));
  advance(test);
  return ledger().test(test.id);
}

AbTest AbTests::cancel(std::int64_t id) {
  const std::scoped_lock lock{mutex_};
  const AbTest test = ledger().test(id);
  if (test.is_open() && !test.has_ended_battles()) close(test, "cancelled", "it was cancelled");
  return ledger().test(id);
}

void AbTests::advance() {
  // One test's end can change the next, so each is read afresh.
  for (const AbTest& listed : ledger().open()) {
    if (const AbTest test = ledger().test(listed.id); test.is_open()) advance(test);
  }
  const std::vector<AbTest> tests = ledger().open();
  const auto next = std::ranges::find_if(tests, [](const AbTest& test) { return test.settings.judge.has_value(); });
  if (next != tests.end() && next->id != judged_) start_judging(*next);
}

void AbTests::advance(const AbTest& test) {
  if (const std::optional<AbOutcome> outcome = test.outcome()) {
    if (test.settings.promote && outcome != AbOutcome::no_difference) {
      promote_winner(test);
    } else {
      close(test, "done");
    }
    return;
  }
  for (const std::string& id : {test.settings.challenger, test.settings.champion}) {
    const std::string status = platform_.status(id);
    if (status == "deployed") platform_.protect(id, true, ab_cause(test));
    if (!is_serving(status) && status != "pending") {
      close(test, "cancelled", fmt::format("{} became {}", id, status));
      return;
    }
  }
  if (test.reason) close(test, "failed", test.reason);
}

void AbTests::start_judging(const AbTest& test) {
  ledger().set_status(test.id, "running");
  judging_ = {};
  judged_ = test.id;
  judging_ = std::jthread{[this, test](const std::stop_token& stop) {
    const TaskScope scope{stop, [&](std::string_view line) { log(test, line); }};
    const std::optional<Error> failure = failure_of_judging(platform_, battles_, test.id);
    while (failure && !interrupted()) {
      try {
        ledger().set_reason(test.id, failure->what(), exit_status(failure->kind()));
        return;
      } catch (const Error&) {
        std::this_thread::sleep_for(ab_round);  // What failed may be the ledger's disk.
      }
    }
  }};
}

/// Each step may have been taken before a restart.
void AbTests::promote_winner(const AbTest& test) {
  const std::string& challenger = test.settings.challenger;
  const std::string& champion = test.settings.champion;
  const std::string& winner = test.outcome() == AbOutcome::win ? challenger : champion;
  const std::string& loser = test.outcome() == AbOutcome::win ? champion : challenger;
  if (const std::string status = platform_.status(winner); !is_serving(status) && status != "pending") {
    close(test, "done", fmt::format("{} was not promoted, because it became {}", winner, status));
    return;
  }
  if (!can_reply(platform_, winner)) return;

  std::vector<std::string> names = Names{platform_.database()}.pointing_to(champion);
  names.push_back(platform_.catalog().name(champion));
  for (const std::string& name : names) platform_.promote(winner, "won " + ab_cause(test), name);
  for (const AbTest& other : ledger().open()) {
    if (other.id == test.id || !other.involves(loser)) continue;
    if (other.status == "queued" && other.settings.promote && other.settings.champion == loser && loser == champion) {
      ledger().set_champion(other.id, winner);
      log(other, fmt::format("the champion is now {}", winner));
    } else {
      close(other, "cancelled", fmt::format("{} lost {}", loser, ab_cause(test)));
    }
  }
  const std::string status = platform_.status(loser);
  if (is_serving(status) || status == "pending") platform_.deactivate(loser, true, "lost " + ab_cause(test));
  ledger().set_promoted(test.id, winner);
  close(test, "done");
}

/// Lifts the protection first: if that is all that happens, the test is still open, and the next round restores it.
void AbTests::close(const AbTest& test, std::string_view status, const std::optional<std::string>& reason) {
  const std::vector<AbTest> tests = ledger().open();
  for (const std::string& id : {test.settings.challenger, test.settings.champion}) {
    if (std::ranges::none_of(tests, [&](const AbTest& other) { return other.id != test.id && other.involves(id); })) {
      platform_.protect(id, false, ab_cause(test) + " ended");
    }
  }
  log(test, status == "done" ? ab_result_line(test) : fmt::format("ended early: {}", reason.value_or("")));
  platform_.database().transaction([&] {
    if (reason && status != "failed") ledger().set_reason(test.id, *reason, exit_status(Kind::check_failed));
    ledger().set_status(test.id, status);
  });
  if (test.id == judged_) judging_.request_stop();
}

void AbTests::log(const AbTest& test, std::string_view line) {
  for (const std::string& id : {test.settings.challenger, test.settings.champion}) {
    platform_.log(id, fmt::format("{}: {}", ab_cause(test), line));
  }
}

}  // namespace slipway
