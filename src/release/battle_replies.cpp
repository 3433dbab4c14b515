#include "release/battle_replies.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <future>
#include <memory>
#include <random>
#include <utility>

#include "arena/labels.h"
#include "base/field.h"

namespace slipway {
namespace {

std::string battle_reply(Platform& platform, const std::string& id, const Opening& opening,
                         std::optional<std::size_t> max_tokens, const Router::Watch& watch) {
  // A base model, with no chat template and no formatter, continues a transcript.
  const bool chats = platform.catalog().facts(id).value("chats", Json()) != false;
  const GenerationParams own = platform.catalog().submission(id).chat.generation;
  Json body = opening_json(opening);
  if (!chats) {
    const Scene scene = opening_scene(opening);
    body = {{"prompt", fmt::format("{}{}:", transcript(opening), scene.bot_name)}};
    if (!own.stopping_words) body["stop"] = Json::array({fmt::format("\n{}:", scene.user_name)});
  }
  body["model"] = id;
  if (max_tokens || !own.max_output_tokens) body["max_tokens"] = max_tokens.value_or(default_battle_tokens);
  Json reply = platform.router().ask(id, chats ? "/v1/chat/completions" : "/v1/completions", body, watch);
  const Field choices = Field{"the reply", std::make_shared<const Json>(std::move(reply))}["choices"];
  if (choices.items().empty()) choices.must_be("a list with a reply");
  const Field text = chats ? choices.items().front()["message"]["content"] : choices.items().front()["text"];
  // A leading space would give away a formatter.
  return text ? std::string{without_padding(text.text())} : "";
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

bool is_routed(Platform& platform, const std::string& id) {
  return std::ranges::contains(platform.router().releases(), id, &RoutedRelease::id);
}

}  // namespace slipway
