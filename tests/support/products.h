#pragma once

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "kernels/matmul.h"

namespace slipway::kernels {

/// Stored weights, packed, beside the values that they stand for.
struct PackedWeights {
  PackedWeights(WeightFormat format, std::size_t inputs, std::span<const std::byte> stored, std::vector<float> decoded)
      : values{std::move(decoded)},
        memory{PackedMatrix::bytes_needed(format, values.size() / inputs, inputs), Pages::Use::dense},
        matrix{format, values.size() / inputs, inputs, memory.data()} {
    const std::size_t row_bytes = stored.size() / matrix.outputs();
    for (std::size_t first = 0; first < matrix.outputs(); first += group_outputs) {
      const std::size_t rows = std::min(group_outputs, matrix.outputs() - first);
      matrix.pack(first / group_outputs, stored.subspan(first * row_bytes, rows * row_bytes));
    }
  }

  std::vector<float> times(std::span<const float> input) const {
    const std::size_t rows = input.size() / matrix.inputs();
    Operand operand;
    operand.reset(rows, {&matrix});
    operand.set(0, 0, {input.data(), rows, matrix.inputs(), matrix.inputs()});
    const Pages tile{rows * group_outputs * sizeof(float), Pages::Use::dense};
    std::vector<float> result(rows * matrix.outputs());
    for (std::size_t output = 0; output < matrix.outputs(); ++output) {
      const std::size_t lane = output % group_outputs;
      if (lane == 0) operand.multiply(0, matrix, output / group_outputs, {tile.data<float>(), rows * group_outputs});
      for (std::size_t row = 0; row < rows; ++row) {
        result[row * matrix.outputs() + output] = tile.data<float>()[row * group_outputs + lane];
      }
    }
    return result;
  }

  std::vector<float> unpacked() const {
    std::vector<float> all(values.size());
    for (std::size_t row = 0; row < matrix.outputs(); ++row) {
      matrix.unpack_row(row, std::span{all}.subspan(row * matrix.inputs(), matrix.inputs()));
    }
    return all;
  }

  std::vector<float> values;
  Pages memory;
  PackedMatrix matrix;
};

/// What the quantized product sees of its activations.
inline std::vector<float> rounded_to_int8(std::vector<float> values) {
  for (std::size_t first = 0; first < values.size(); first += 32) {
    const auto block = std::span{values}.subspan(first, 32);
    float largest = 0;
    for (const float value : block) largest = std::max(largest, std::abs(value));
    const float scale = largest * (1.0F / 127);
    for (float& value : block) value = largest == 0 ? 0 : std::nearbyint(value * (1 / scale)) * scale;
  }
  return values;
}

}  // namespace slipway::kernels
