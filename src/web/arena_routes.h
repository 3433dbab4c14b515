#pragma once

#include "release/arena.h"
#include "web/api.h"

namespace slipway {

/// Battles, votes, the leaderboard, the export and A/B tests.
void add_arena_routes(Api& api, Arena& arena);

}  // namespace slipway
