#include "release/battle_replies.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <future>
#include <random>
#include <utility>

#include "arena/chat_model.h"
#include "arena/labels.h"
#include "release/routed_replica.h"

namespace slipway {
namespace {

std::string battle_reply(Platform& platform, const std::string& id, const Opening& opening,
                         std::optional<std::size_t> max_tokens, const Router::Watch& watch) {
  Json body = opening_json(opening);
  if (max_tokens || !platform.catalog().submission(id).chat.generation.max_output_tokens) {
    body["max_tokens"] = max_tokens.value_or(default_battle_tokens);
  }
  const std::string text = chat_reply_text(platform.router().ask(id, "/v1/chat/completions", body, watch));
  // A leading space would give away a formatter.
  return std::string{without_padding(text)};
}

}  // namespace

Battle fight_battle(Platform& platform, const std::string& first, const std::string& second, const Opening& opening,
                    std::optional<std::size_t> max_tokens, const Router::Watch& watch) {
  const auto ask = [&](bool is_first, const Router::Watch& watching) {
    const std::string& id = is_first ? first : second;
    try {
      return battle_reply(platform, id, opening, max_tokens, watching);
    } catch (const Error& error) {
      if (error.kind() == Kind::interrupted) throw;
      throw NoBattleReply{error, id, is_first};
    }
  };
  std::atomic<bool> abandoned = false;
  std::future<std::string> other = std::async(std::launch::async, [&] {
    return ask(false, [&] {
      if (abandoned) throw Error{Kind::interrupted, "the battle was abandoned"};
    });
  });
  Battle battle{first, second, opening};
  try {
    battle.reply_a = ask(true, watch);
    while (other.wait_for(std::chrono::milliseconds{50}) != std::future_status::ready) watch();
  } catch (...) {
    abandoned = true;
    throw;
  }
  battle.reply_b = other.get();
  if (std::random_device{}() % 2 == 0) {
    std::swap(battle.model_a, battle.model_b);
    std::swap(battle.reply_a, battle.reply_b);
  }
  return battle;
}

bool can_reply(Platform& platform, const std::string& id) {
  const auto is_healthy = [](const RoutedRelease::Replica& replica) { return replica.server->is_healthy(); };
  return std::ranges::any_of(platform.router().releases(), [&](const RoutedRelease& release) {
    return release.id == id && std::ranges::any_of(release.replicas, is_healthy);
  });
}

}  // namespace slipway
