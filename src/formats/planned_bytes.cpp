#include "formats/planned_bytes.h"

#include <algorithm>
#include <stdexcept>
#include <utility>
#include <vector>

#include "base/error_context.h"

namespace slipway {
namespace {

/// Fills the start of `out` from byte `offset` of the tensor on, and returns how far.
std::size_t read_some_of_tensor(const Tensor& tensor, std::uint64_t offset, std::span<std::byte> out) {
  const DTypeInfo& type = info(tensor.dtype());
  Rect rect = tensor.piece_from(offset / type.block_bytes * type.block_values);
  const std::size_t skipped = offset % type.block_bytes;
  if (skipped > 0 || out.size() < type.block_bytes) {
    std::vector<std::byte> block(type.block_bytes);
    tensor.read({rect.row, 1, rect.column, type.block_values}, block);
    const std::size_t count = std::min(out.size(), block.size() - skipped);
    std::copy_n(&block[skipped], count, out.begin());
    return count;
  }
  const std::size_t wanted_values = out.size() / type.block_bytes * type.block_values;
  rect.columns = std::min(rect.columns, wanted_values);
  rect.rows = rect.columns == tensor.columns() ? std::min(rect.rows, wanted_values / rect.columns) : 1;
  const std::size_t count = stored_bytes(type.dtype, rect.values());
  tensor.read(rect, out.first(count));
  return count;
}

class PlannedBytes final : public ByteSource {
 public:
  PlannedBytes(std::string name, FilePlan plan) : name_{std::move(name)}, plan_{std::move(plan)} {}

  std::string name() const override { return name_; }
  std::uint64_t size() const override { return plan_.size; }

  void read_at(std::uint64_t offset, std::span<std::byte> out) const override {
    if (offset > size() || out.size() > size() - offset) throw std::logic_error{"a planned file was read past its end"};
    while (!out.empty()) {
      const std::size_t count = read_some(offset, out);
      offset += count;
      out = out.subspan(count);
    }
  }

 private:
  std::size_t read_some(std::uint64_t offset, std::span<std::byte> out) const {
    if (offset < plan_.header.size()) return plan_.header.copy(reinterpret_cast<char*>(out.data()), out.size(), offset);
    const auto next = std::ranges::upper_bound(
        plan_.tensors, offset, {}, [](const PlacedTensor& placed) { return placed.offset + placed.tensor.bytes(); });
    const std::uint64_t gap_end = next == plan_.tensors.end() ? size() : next->offset;
    if (offset >= gap_end) {
      return within(next->label, [&] { return read_some_of_tensor(next->tensor, offset - next->offset, out); });
    }
    const std::size_t count = std::min<std::uint64_t>(out.size(), gap_end - offset);
    std::ranges::fill(out.first(count), std::byte{0});
    return count;
  }

  std::string name_;
  FilePlan plan_;
};

}  // namespace

SharedBytes planned_bytes(std::string name, FilePlan plan) {
  return std::make_shared<PlannedBytes>(std::move(name), std::move(plan));
}

}  // namespace slipway
