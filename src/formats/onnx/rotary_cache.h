#pragma once

#include "model/spec.h"
#include "tensor/tensor.h"

namespace slipway {

/// f32 [positions, rotary_size / 2], computed as they are read.
struct RotaryCache {
  Tensor cosines;
  Tensor sines;
};

/// A row for each position. If long sequences rotate differently, their rows follow those of the short ones.
RotaryCache rotary_cache(const ModelSpec& spec, bool sliding_layer);

/// Where the rows of long sequences start, or 0 if all sequences share theirs.
std::size_t first_long_row(const ModelSpec& spec, bool sliding_layer);

}  // namespace slipway
