#include "release/arena.h"

#include <algorithm>
#include <random>

#include "arena/prompts.h"
#include "release/battle_replies.h"

namespace slipway {
namespace {

/// Of people's battles, this share goes to the A/B tests that wait for votes.
constexpr double ab_battle_share = 0.5;

template <typename Item>
const Item& any_one_of(const std::vector<Item>& items) {
  std::random_device random;
  return items[std::uniform_int_distribution<std::size_t>{0, items.size() - 1}(random)];
}

}  // namespace

Arena::Arena(Platform& platform)
    : platform_{platform},
      standings_{std::make_shared<Standings>(platform.database())},
      battles_{platform.database(), *standings_},
      tests_{platform, battles_} {
  // The platform outlives this object.
  platform.extend_records([shared = standings_](Json& record) { shared->annotate(record); });
}

std::pair<std::string, std::string> Arena::choose_releases(const std::vector<std::string>& candidates) {
  std::mt19937_64 random{std::random_device{}()};
  std::vector<AbTest> waiting = tests_.ledger().open();
  std::erase_if(waiting, [&](const AbTest& test) {
    return test.settings.judge || !std::ranges::contains(candidates, test.settings.challenger) ||
           !std::ranges::contains(candidates, test.settings.champion);
  });
  if (!waiting.empty() && std::bernoulli_distribution{ab_battle_share}(random)) {
    const AbSettings& settings = any_one_of(waiting).settings;
    return {settings.challenger, settings.champion};
  }
  const auto [first, second] = standings_->by(Voters::people).choose_pair(candidates, random);
  return {candidates[first], candidates[second]};
}

/// A release that gives no reply never gains a rating, and so would be chosen for ever. Another takes its place.
Battle Arena::fight_chosen(const Opening& opening, std::optional<std::size_t> max_tokens, const Router::Watch& watch) {
  std::vector<std::string> candidates = platform_.serving();
  if (candidates.size() < 2) {
    throw Error{Kind::bad_input, "a battle needs two deployed releases, and there {}; ship another",
                candidates.empty() ? "are none" : "is one"};
  }
  for (;;) {
    const auto [first, second] = choose_releases(candidates);
    try {
      return fight_battle(platform_, first, second, opening, max_tokens, watch);
    } catch (const NoBattleReply& failure) {
      std::erase(candidates, failure.is_first ? first : second);
      if (candidates.size() < 2) throw;
    }
  }
}

std::pair<std::string, Battle> Arena::open_battle(const BattleRequest& request, const Router::Watch& watch) {
  const Opening& opening = request.opening ? *request.opening : any_one_of(built_in_prompts());
  std::vector<std::string> ids;
  for (const std::string& model : request.models) {
    ids.push_back(platform_.resolve(model));
    if (const std::string status = platform_.status(ids.back()); !is_serving(status)) {
      throw Error{Kind::bad_input, "{} is {}, and only a deployed release can battle", ids.back(), status};
    }
  }
  if (!ids.empty() && (ids.size() != 2 || ids[0] == ids[1])) {
    throw Error{Kind::bad_input, "'models' must name two different releases"};
  }
  Battle battle = ids.empty() ? fight_chosen(opening, request.max_tokens, watch)
                              : fight_battle(platform_, ids[0], ids[1], opening, request.max_tokens, watch);
  std::string id = battles_.open(battle);
  return {std::move(id), std::move(battle)};
}

}  // namespace slipway
