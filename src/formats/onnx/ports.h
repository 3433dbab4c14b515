#pragma once

#include <cstddef>
#include <string>

#include "base/format.h"

/// What an exported decoder takes and gives, under the names that onnxruntime-genai's builder uses. Caches and logits
/// have the graph's I/O type, f32 or f16.
namespace slipway::onnx_ports {

/// int64 [batch, new tokens]
inline constexpr const char* tokens = "input_ids";
/// int64 [batch, past and new tokens], with a 1 for each real token. A prompt is padded on the right.
inline constexpr const char* mask = "attention_mask";
/// [batch, new tokens, vocabulary]
inline constexpr const char* logits = "logits";

/// [batch, KV heads, tokens, head size]. `part` is "key" or "value".
inline std::string past(std::size_t layer, std::string_view part) {
  return fmt::format("past_key_values.{}.{}", layer, part);
}
inline std::string present(std::size_t layer, std::string_view part) {
  return fmt::format("present.{}.{}", layer, part);
}

}  // namespace slipway::onnx_ports
