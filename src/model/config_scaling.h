#pragma once

#include <string_view>

#include "base/field.h"
#include "model/architecture.h"

/// RoPE scaling as an object of config.json, such as `rope_scaling`.
namespace slipway {

inline constexpr std::string_view original_context_key = "original_max_position_embeddings";

/// `outer_context` is the original context where it stands outside the settings, and wins over theirs. Needs the
/// spec's context length, rotary size and base.
RotaryScaling read_scaling(const Field& settings, const Field& outer_context, const RotaryRules& rules,
                           const ModelSpec& spec);

/// Leaves out what has its default value.
Json write_scaling(const ModelSpec& spec);

}  // namespace slipway
