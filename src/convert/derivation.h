#pragma once

#include <functional>
#include <span>

#include "tensor/checkpoint.h"

/// What merging and averaging share: both compute one checkpoint from several inputs.
namespace slipway {

/// An f32 tensor whose values `fill` gives, under the contract of Tensor::Reader.
Tensor computed_tensor(Shape shape, std::function<void(const Rect&, std::span<float>)> fill);

/// `computed` in the dtype of `original`, or in f32 if that is quantized: new blocks would add a second error.
Tensor rounded_like(Tensor computed, const Tensor& original);

/// Records in `result` that it also stands for another input.
void add_provenance(Checkpoint& result, std::span<const ConsumedTensor> consumed,
                    std::span<const std::string> inert_globals, std::span<const std::filesystem::path> inputs);

}  // namespace slipway
