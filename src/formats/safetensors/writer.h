#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "formats/file_plan.h"
#include "tensor/checkpoint.h"

namespace slipway {

/// model.safetensors, or else shards followed by their index, packed and named as huggingface_hub does. Each file has
/// the bytes that the safetensors library would write. No tensor may be quantized. Errors name `origin`.
std::vector<PlannedFile> plan_safetensors(std::span<const NamedTensor> tensors, std::uint64_t max_shard_bytes,
                                          std::string_view origin);

using TensorGroup = std::vector<NamedTensor>;

/// The same, but a group stays in one shard, and tensors stay in the given order as far as their alignment allows.
std::vector<PlannedFile> plan_grouped_safetensors(std::span<const TensorGroup> groups, std::uint64_t max_shard_bytes,
                                                  std::string_view origin);

}  // namespace slipway
