#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "kernels/codecs.h"
#include "kernels/weight_format.h"

namespace slipway::kernels {

/// One Q8_0 block of each output of a group.
struct Q8Group {
  /// Four consecutive codes, plus 128, fill a 32-bit lane: that is what dot-product instructions take.
  std::uint8_t codes[q8_block_values / 4][group_outputs][4];
  std::uint16_t scales[group_outputs];
};

/// Weights [outputs, inputs], with their stored values, in the order that the kernels read them.
///
/// Each vector lane belongs to one output, so no sum crosses lanes, and its order is the same for any vector width and
/// batch size. A group of outputs is one contiguous stream: of Q8Group or NarrowGroup, or [input][output] for floats.
class PackedMatrix {
 public:
  PackedMatrix() = default;
  /// `memory` has bytes_needed(), is aligned to 64 bytes, and must outlive the matrix.
  PackedMatrix(WeightFormat format, std::size_t outputs, std::size_t inputs, std::byte* memory);

  static std::size_t bytes_needed(WeightFormat format, std::size_t outputs, std::size_t inputs);

  WeightFormat format() const { return format_; }
  std::size_t outputs() const { return outputs_; }
  std::size_t inputs() const { return inputs_; }
  std::size_t groups() const;
  const std::byte* group(std::size_t index) const { return memory_ + index * group_bytes_; }

  /// Fills a group from its rows in the stored form. Different groups may be filled from different threads.
  void pack(std::size_t index, std::span<const std::byte> rows);

  /// One output's weights, which is how an embedding is looked up.
  void unpack_row(std::size_t output, std::span<float> out) const;

 private:
  WeightFormat format_ = WeightFormat::f32;
  std::size_t outputs_ = 0;
  std::size_t inputs_ = 0;
  std::size_t group_bytes_ = 0;
  std::byte* memory_ = nullptr;
};

}  // namespace slipway::kernels
