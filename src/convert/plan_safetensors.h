#pragma once

#include <vector>

#include "convert/receipt.h"
#include "convert/target.h"
#include "tensor/checkpoint.h"

/// What the plain and the quantized safetensors targets share.
namespace slipway {

/// Whether its tensors are codes and scales that no reader has decoded, and its config's dtype the one to compute in.
bool is_prequantized(const Checkpoint& source);

struct PlainModel {
  Checkpoint model;                   ///< Tied tensors once, in the target's dtype, and a config that says so.
  std::vector<TensorRecord> records;  ///< One for each of the source's tensors, in its order.
};

PlainModel as_plain_model(const Checkpoint& source, const Target& target);

/// Reading the result throws at NaN and infinity, unless the target allows them or the tensor is a mask.
NamedTensor checked_for_writing(NamedTensor named, const Target& target);

}  // namespace slipway
