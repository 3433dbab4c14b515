#pragma once

#include "model/model.h"

namespace slipway {

/// Where a kind of file holds other values than a bound Model does.
struct Conventions {
  bool rotates_pairs = false;   ///< Neighbouring values of a head turn together, rather than its two halves.
  bool gains_less_one = false;  ///< A norm multiplies by 1 + weight.
};

/// Each is the other's reverse, for one weight or bias. A changed gain is f32.
Tensor from_conventions(const Conventions& conventions, const ModelSpec& spec, const Slot& slot, Tensor tensor);
Tensor to_conventions(const Conventions& conventions, const ModelSpec& spec, const Slot& slot, Tensor tensor);

/// Lazily multiplies every value by `scale` and adds `offset`, in f32.
Tensor scaled_and_shifted(Tensor source, float scale, float offset);

}  // namespace slipway
