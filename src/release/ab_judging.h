#pragma once

#include <cstdint>

#include "release/battle_log.h"
#include "release/platform.h"

namespace slipway {

/// Has the test's judge decide battles, from where the ledger says it stopped, until the test has an outcome or is
/// closed. Throws why it cannot go on, or Kind::interrupted.
void judge_ab_test(Platform& platform, BattleLog& battles, std::int64_t id);

}  // namespace slipway
