#include "kernels/packed_matrix.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "base/arithmetic.h"
#include "kernels/narrow_group.h"

namespace slipway::kernels {
namespace {

constexpr std::uint32_t sign_bits = 0x80808080;

std::size_t row_bytes(WeightFormat format, std::size_t inputs) {
  if (format == WeightFormat::q8_0) return inputs / q8_block_values * q8_block_bytes;
  return inputs * (format == WeightFormat::f32 ? 4 : 2);
}

template <std::size_t Size>
void pack_floats(const std::byte* rows, std::size_t count, std::size_t inputs, std::byte* group) {
  constexpr std::size_t step = 32;  // Inputs at a time, so that the lines being written stay in the first cache.
  for (std::size_t first = 0; first < inputs; first += step) {
    for (std::size_t row = 0; row < count; ++row) {
      for (std::size_t k = first; k < std::min(first + step, inputs); ++k) {
        std::memcpy(group + (k * group_outputs + row) * Size, rows + (row * inputs + k) * Size, Size);
      }
    }
  }
}

void copy_quad(const void* from, void* to) {
  std::uint32_t quad = 0;
  std::memcpy(&quad, from, 4);
  quad ^= sign_bits;
  std::memcpy(to, &quad, 4);
}

void pack_q8(const std::byte* rows, std::size_t count, std::size_t blocks, Q8Group* group) {
  for (std::size_t block = 0; block < blocks; ++block) {
    for (std::size_t row = 0; row < count; ++row) {
      const std::byte* stored = rows + (row * blocks + block) * q8_block_bytes;
      std::memcpy(&group[block].scales[row], stored, 2);
      for (std::size_t quad = 0; quad < q8_block_values / 4; ++quad) {
        copy_quad(stored + 2 + 4 * quad, group[block].codes[quad][row]);
      }
    }
  }
}

void unpack_q8(const Q8Group* group, std::size_t row, std::span<float> out) {
  for (std::size_t block = 0; block < out.size() / q8_block_values; ++block) {
    std::byte stored[q8_block_bytes];
    std::memcpy(stored, &group[block].scales[row], 2);
    for (std::size_t quad = 0; quad < q8_block_values / 4; ++quad) {
      copy_quad(group[block].codes[quad][row], stored + 2 + 4 * quad);
    }
    decode_q8_0(stored, out.subspan(block * q8_block_values, q8_block_values));
  }
}

template <std::size_t Size>
void gather(const std::byte* group, std::size_t row, std::span<std::byte> out) {
  for (std::size_t k = 0; k < out.size() / Size; ++k) {
    std::memcpy(&out[k * Size], group + (k * group_outputs + row) * Size, Size);
  }
}

}  // namespace

PackedMatrix::PackedMatrix(WeightFormat format, std::size_t outputs, std::size_t inputs, std::byte* memory)
    : format_{format},
      outputs_{outputs},
      inputs_{inputs},
      group_bytes_{bytes_needed(format, group_outputs, inputs)},
      memory_{memory} {}

std::size_t PackedMatrix::bytes_needed(WeightFormat format, std::size_t outputs, std::size_t inputs) {
  if (is_narrow(format)) return divide_up(outputs, group_outputs) * narrow_group_bytes(format, inputs);
  return round_up(outputs, group_outputs) * row_bytes(format, inputs);
}

std::size_t PackedMatrix::groups() const { return divide_up(outputs_, group_outputs); }

void PackedMatrix::pack(std::size_t index, std::span<const std::byte> rows) {
  std::byte* target = memory_ + index * group_bytes_;
  const std::size_t count = std::min(group_outputs, outputs_ - index * group_outputs);
  if (count < group_outputs) std::memset(target, 0, group_bytes_);
  if (is_narrow(format_)) {
    pack_narrow(format_, rows, count, inputs_, target);
  } else if (format_ == WeightFormat::q8_0) {
    pack_q8(rows.data(), count, inputs_ / q8_block_values, reinterpret_cast<Q8Group*>(target));
  } else {
    (format_ == WeightFormat::f32 ? pack_floats<4> : pack_floats<2>)(rows.data(), count, inputs_, target);
  }
}

void PackedMatrix::unpack_row(std::size_t output, std::span<float> out) const {
  const std::byte* source = group(output / group_outputs);
  const std::size_t row = output % group_outputs;
  if (is_narrow(format_)) {
    unpack_narrow(format_, source, row, out);
  } else if (format_ == WeightFormat::q8_0) {
    unpack_q8(reinterpret_cast<const Q8Group*>(source), row, out);
  } else if (format_ == WeightFormat::f32) {
    gather<4>(source, row, std::as_writable_bytes(out));
  } else {
    std::vector<std::byte> halves(2 * inputs_);
    gather<2>(source, row, halves);
    (format_ == WeightFormat::f16 ? decode_f16 : decode_bf16)(halves, out);
  }
}

}  // namespace slipway::kernels
