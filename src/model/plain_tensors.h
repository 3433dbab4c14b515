#pragma once

#include <optional>
#include <span>
#include <vector>

#include "tensor/checkpoint.h"

/// A checkpoint's tensors as PyTorch would hold them, whatever the architecture.
namespace slipway {

/// Whether it is an attention mask or its fill value, as old checkpoints hold. These are not weights: minus infinity
/// is at home in them.
bool is_mask(const NamedTensor& named);

/// The floating type that most of the weights have, if a config can name it.
std::optional<DType> prevailing_dtype(std::span<const NamedTensor> tensors);

/// The tensors, with quantized ones decoded to f32 and laid out as transformers has them.
std::vector<NamedTensor> dequantized(const Checkpoint& checkpoint);

/// As `tensor.to(dtype)` for a floating tensor; any other keeps its type. Reading throws bad_input where a weight
/// overflows, while a mask's value becomes infinite.
Tensor cast_floating(const NamedTensor& named, DType dtype);

}  // namespace slipway
