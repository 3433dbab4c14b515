#pragma once

#include <memory>

#include "formats/peft/adapter.h"

/// The arithmetic of a merge, as lazy f32 tensors. The shapes must fit, and the base must not be quantized.
namespace slipway {

/// Keeps the parts of factors that were used last, since all rows of a weight need the same ones. It is of bounded
/// size, whatever the rank and the model, and one serves a whole merge.
class FactorCache;
std::shared_ptr<FactorCache> make_factor_cache();

/// `transposed` says that `base` is [inputs, outputs].
Tensor with_low_rank(Tensor base, const LowRankUpdate& update, bool transposed, std::shared_ptr<FactorCache> cache);

Tensor with_rows(Tensor base, const RowUpdate& update);
Tensor with_bias(Tensor base, const BiasUpdate& update);

}  // namespace slipway
