#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "tensor/dtype.h"

namespace slipway {

/// What a conversion writes.
struct Target {
  enum class Format { safetensors, gguf };

  Format format = Format::safetensors;
  /// For GGUF, the type of the matrices. For safetensors, that of every floating tensor, or else each keeps its own.
  std::optional<DType> dtype;
  std::uint64_t max_shard_bytes = 5'000'000'000;
  bool allow_nonfinite = false;
};

/// The flags that refine a TARGET, as the user spelled them.
struct TargetFlags {
  std::optional<std::string> dtype;
  std::optional<std::string> max_shard_size;
  bool allow_nonfinite = false;
};

/// Reads a TARGET such as "safetensors" or "gguf:q8_0". Throws bad_input, listing those that exist, and for a flag that
/// does not apply to it.
Target parse_target(std::string_view text, const TargetFlags& flags = {});

/// As parse_target reads it.
std::string target_name(const Target& target);

}  // namespace slipway
