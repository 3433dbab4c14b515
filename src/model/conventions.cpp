#include "model/conventions.h"

#include <cstring>
#include <utility>
#include <vector>

#include "model/naming.h"
#include "tensor/transforms.h"

namespace slipway {
namespace {

/// Deals out each head's rotated rows, read as `runs` equal runs, by taking one from each run in turn.
Tensor deal_rotated_rows(Tensor tensor, const ModelSpec& spec, std::size_t runs) {
  return permute(std::move(tensor), [head = spec.head_size, rotated = spec.rotary_size, runs](std::size_t row) {
    const std::size_t i = row % head;
    return i < rotated ? row - i + i % runs * (rotated / runs) + i / runs : row;
  });
}

bool is_rotated(const Slot& slot) { return slot.role == Role::query || slot.role == Role::key; }

bool is_gain(const ModelSpec& spec, const Slot& slot) { return !slot.bias && slot_shape(spec, slot).size() == 1; }

}  // namespace

Tensor from_conventions(const Conventions& conventions, const ModelSpec& spec, const Slot& slot, Tensor tensor) {
  if (conventions.rotates_pairs && is_rotated(slot))
    return deal_rotated_rows(std::move(tensor), spec, spec.rotary_size / 2);
  if (conventions.gains_less_one && is_gain(spec, slot)) return scaled_and_shifted(std::move(tensor), 1, 1);
  return tensor;
}

Tensor to_conventions(const Conventions& conventions, const ModelSpec& spec, const Slot& slot, Tensor tensor) {
  if (conventions.rotates_pairs && is_rotated(slot)) return deal_rotated_rows(std::move(tensor), spec, 2);
  if (conventions.gains_less_one && is_gain(spec, slot)) return scaled_and_shifted(std::move(tensor), 1, -1);
  return tensor;
}

Tensor scaled_and_shifted(Tensor source, float scale, float offset) {
  Shape shape = source.shape();
  auto reader = [source = cast(std::move(source), DType::f32), scale, offset](const Rect& rect,
                                                                              std::span<std::byte> out) {
    std::vector<float> values(rect.values());
    source.read_f32(rect, values);
    for (float& value : values) value = value * scale + offset;
    std::memcpy(out.data(), values.data(), out.size());
  };
  return {DType::f32, std::move(shape), std::move(reader)};
}

}  // namespace slipway
