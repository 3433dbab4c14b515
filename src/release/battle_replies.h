#pragma once

#include <optional>
#include <string>

#include "base/error.h"
#include "release/battle_log.h"
#include "release/platform.h"

namespace slipway {

/// For a release that sets no max_output_tokens.
inline constexpr std::size_t default_battle_tokens = 256;

/// One of a battle's releases gave no reply.
class NoBattleReply : public Error {
 public:
  NoBattleReply(const Error& cause, const std::string& id, bool first) : Error{cause.within(id)}, is_first{first} {}

  bool is_first;
};

/// Asks two releases at once, and puts them on random sides. Throws NoBattleReply, Kind::interrupted, and what `watch`
/// throws.
Battle fight_battle(Platform& platform, const std::string& first, const std::string& second, const Opening& opening,
                    std::optional<std::size_t> max_tokens, const Router::Watch& watch);

/// Whether the release has a healthy replica now. After a restart that is later than its status says.
bool can_reply(Platform& platform, const std::string& id);

}  // namespace slipway
