#pragma once

#include "arena/battle_counter.h"
#include "base/byte_source.h"

namespace slipway {

/// Reads CSV, JSON or JSON Lines with Chatbot Arena's columns, a piece at a time. The content tells which it is. Throws
/// bad_input, naming the line, also if there is no battle.
CountedBattles read_battles(const ByteSource& file);

}  // namespace slipway
