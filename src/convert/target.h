#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "tensor/dtype.h"

namespace slipway {

/// What a conversion writes.
struct Target {
  enum class Format { safetensors, gguf, bnb_int8, bnb_nf4, fp8, onnx };
  enum class Provider { cpu, cuda };

  Format format = Format::safetensors;
  std::string type;  ///< What follows the colon of a GGUF or ONNX target.
  /// In safetensors, the type of every floating tensor that is not quantized. Or else each keeps its own.
  std::optional<DType> dtype;
  std::uint64_t max_shard_bytes = 5'000'000'000;
  bool allow_nonfinite = false;
  std::optional<std::string> modules;  ///< For bitsandbytes and fp8: a regex for the linear modules to quantize.
  bool smash_config = false;
  Provider provider = Provider::cpu;
};

/// The flags that refine a TARGET, as the user spelled them.
struct TargetFlags {
  std::optional<std::string> dtype;
  std::optional<std::string> max_shard_size;
  bool allow_nonfinite = false;
  std::optional<std::string> modules;
  bool smash_config = false;
  std::optional<std::string> provider;
};

/// Reads a TARGET such as "safetensors" or "gguf:q8_0". Throws bad_input, listing those that exist, and for a flag that
/// does not apply to it.
Target parse_target(std::string_view text, const TargetFlags& flags = {});

/// As parse_target reads it.
std::string target_name(const Target& target);

}  // namespace slipway
