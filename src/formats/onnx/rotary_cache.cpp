#include "formats/onnx/rotary_cache.h"

#include <cmath>
#include <cstring>

#include "model/rotation.h"

namespace slipway {
namespace {

Tensor rotary_table(const ModelSpec& spec, bool sliding_layer, double (*wave)(double)) {
  const std::size_t long_row = first_long_row(spec, sliding_layer);
  auto reader = [wave, long_row, first = rotation(spec, sliding_layer, false),
                 second = rotation(spec, sliding_layer, long_row != 0)](const Rect& rect, std::span<std::byte> out) {
    std::byte* next = out.data();
    for (std::size_t row = rect.row; row < rect.row + rect.rows; ++row) {
      const auto& [frequencies, amplitude] = row < long_row ? first : second;
      const auto position = static_cast<float>(row < long_row ? row : row - long_row);
      for (const float frequency : std::span{frequencies}.subspan(rect.column, rect.columns)) {
        // Rounding from double hides the last bit, in which math libraries differ.
        const float value = static_cast<float>(wave(position * frequency)) * amplitude;
        std::memcpy(next, &value, sizeof value);
        next += sizeof value;
      }
    }
  };
  return {DType::f32, {long_row + spec.context_length, spec.rotary_size / 2}, std::move(reader)};
}

}  // namespace

RotaryCache rotary_cache(const ModelSpec& spec, bool sliding_layer) {
  return {rotary_table(spec, sliding_layer, [](double angle) { return std::cos(angle); }),
          rotary_table(spec, sliding_layer, [](double angle) { return std::sin(angle); })};
}

std::size_t first_long_row(const ModelSpec& spec, bool sliding_layer) {
  const Rotation longest = rotation(spec, sliding_layer, is_long_sequence(spec, spec.context_length));
  return longest == rotation(spec, sliding_layer, false) ? 0 : spec.rotary_scaling.original_context_length;
}

}  // namespace slipway
