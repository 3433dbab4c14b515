#pragma once

#include <string_view>

#include "tensor/checkpoint.h"

/// These change a checkpoint's config and its config.json together. The rest of the file's text stays as it is, and a
/// checkpoint without a config stays without.
namespace slipway {

/// Both also set the key in a multimodal model's `text_config`, if it stands there.
void set_config_flag(Checkpoint& checkpoint, std::string_view key, bool value);
void set_config_size(Checkpoint& checkpoint, std::string_view key, std::size_t value);

/// Both work at the top level alone.
void set_config_object(Checkpoint& checkpoint, std::string_view key, const Json& value);
void remove_config_key(Checkpoint& checkpoint, std::string_view key);

/// PyTorch's name of f64, f32, f16 or bf16.
std::string_view torch_name(DType dtype);

/// Makes `dtype` and `torch_dtype` say f64, f32, f16 or bf16 where they stand, also in the configs of a model's parts.
/// A config with neither key gains `dtype`.
void set_config_dtype(Checkpoint& checkpoint, DType dtype);

/// Whether the config names a dtype, and it is not this one.
bool config_names_other_dtype(const Checkpoint& checkpoint, DType dtype);

}  // namespace slipway
