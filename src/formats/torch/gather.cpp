#include "formats/torch/gather.h"

#include <algorithm>
#include <cstring>
#include <functional>

#include "base/interrupt.h"

namespace slipway {
namespace {

using Axes = std::span<const GatherAxis>;

constexpr std::size_t tile_bytes = 256 << 10;
// Reading through a gap of this size costs about as much as one more system call.
constexpr std::size_t max_gap_bytes = 2048;
// Between the runs of a tile, so that runs whose length is a power of two do not share cache sets.
constexpr std::size_t run_padding_bytes = 64;

template <std::size_t Bytes>
void copy_box(const std::byte* in, Axes axes, std::byte* out) {
  const auto [count, source_step, out_step] = axes.front();
  if (axes.size() > 1) {
    for (std::size_t i = 0; i < count; ++i) copy_box<Bytes>(in + i * source_step, axes.subspan(1), out + i * out_step);
  } else if (source_step == Bytes && out_step == Bytes) {
    std::memcpy(out, in, count * Bytes);
  } else {
    for (std::size_t i = 0; i < count; ++i) std::memcpy(out + i * out_step, in + i * source_step, Bytes);
  }
}

/// Its axes are in the order of the source: the largest step first.
class BoxReader {
 public:
  BoxReader(const ByteSource& source, std::size_t element_bytes) : source_{source}, element_bytes_{element_bytes} {}

  void read(std::uint64_t offset, Axes axes, std::byte* out) {
    const GatherAxis& outer = axes.front();
    const Axes inner = axes.subspan(1);
    const std::size_t run_bytes = extent(inner);
    if (run_bytes > tile_bytes || has_gaps(inner)) {
      for (std::size_t i = 0; i < outer.count; ++i) {
        read(offset + i * outer.source_step, inner, out + i * outer.out_step);
      }
      return;
    }
    const bool apart = outer.source_step > run_bytes + max_gap_bytes;
    const std::size_t step = apart ? run_bytes + run_padding_bytes : outer.source_step;
    const std::size_t runs_per_tile = step == 0 ? outer.count : (tile_bytes - run_bytes) / step + 1;
    for (std::size_t first = 0; first < outer.count; first += runs_per_tile) {
      throw_if_interrupted();
      const std::size_t runs = std::min(runs_per_tile, outer.count - first);
      const std::uint64_t start = offset + first * outer.source_step;
      if (apart) {
        for (std::size_t run = 0; run < runs; ++run) {
          source_.read_at(start + run * outer.source_step, {&tile_[run * step], run_bytes});
        }
      } else {
        source_.read_at(start, {tile_.get(), (runs - 1) * step + run_bytes});
      }
      copy_tile({runs, step, outer.out_step}, inner, out + first * outer.out_step);
    }
  }

 private:
  /// From the first byte of a box to its last.
  std::size_t extent(Axes axes) const {
    std::size_t bytes = element_bytes_;
    for (const GatherAxis& axis : axes) bytes += (axis.count - 1) * axis.source_step;
    return bytes;
  }

  bool has_gaps(Axes axes) const {
    if (axes.empty()) return false;
    return axes.front().source_step > extent(axes.subspan(1)) + max_gap_bytes || has_gaps(axes.subspan(1));
  }

  void copy_tile(const GatherAxis& outer, Axes inner, std::byte* out) const {
    std::vector<GatherAxis> axes{inner.begin(), inner.end()};
    axes.push_back(outer);
    std::ranges::sort(axes, std::greater{}, &GatherAxis::out_step);
    switch (element_bytes_) {
      case 1:
        copy_box<1>(tile_.get(), axes, out);
        break;
      case 2:
        copy_box<2>(tile_.get(), axes, out);
        break;
      case 4:
        copy_box<4>(tile_.get(), axes, out);
        break;
      default:
        copy_box<8>(tile_.get(), axes, out);
    }
  }

  const ByteSource& source_;
  std::size_t element_bytes_;
  std::unique_ptr<std::byte[]> tile_ = std::make_unique_for_overwrite<std::byte[]>(tile_bytes);
};

}  // namespace

void gather_box(const ByteSource& source, std::uint64_t offset, std::vector<GatherAxis> axes, std::size_t element_bytes,
                std::byte* out) {
  std::erase_if(axes, [](const GatherAxis& axis) { return axis.count == 1; });
  if (axes.empty()) axes.emplace_back();
  std::ranges::sort(axes, std::greater{}, &GatherAxis::source_step);
  BoxReader{source, element_bytes}.read(offset, axes, out);
}

}  // namespace slipway
