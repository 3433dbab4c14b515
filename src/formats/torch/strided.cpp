#include "formats/torch/strided.h"

#include <algorithm>

#include "formats/torch/bands.h"
#include "formats/torch/gather.h"

namespace slipway {
namespace {

// A run of this length makes the cost of its system call small.
constexpr std::size_t good_run_bytes = 2048;

bool is_row_major(const StridedLayout& layout) {
  if (std::ranges::contains(layout.sizes, 0U)) return true;
  std::size_t expected = 1;
  for (std::size_t i = layout.sizes.size(); i-- > 0; expected *= layout.sizes[i]) {
    if (layout.sizes[i] > 1 && layout.strides[i] != expected) return false;
  }
  return true;
}

/// Cuts a range of rows into the few boxes that cover it: the rest of a plane, whole planes, the start of the next.
struct StridedReader {
  SharedBytes source;
  StridedLayout layout;

  void operator()(const Rect& rect, std::span<std::byte> out) const {
    const std::size_t element = stored_bytes(layout.dtype, 1);
    const std::size_t row_bytes = out.size() / rect.rows;
    const std::size_t column_step = layout.strides.back() * element;
    for (std::size_t done = 0; done < rect.rows;) {
      std::uint64_t offset = layout.offset + rect.column * column_step;
      std::vector<GatherAxis> axes{{rect.columns, column_step, element}};
      std::size_t box_rows = 1;
      bool whole_so_far = true;
      std::size_t row = rect.row + done;
      for (std::size_t i = layout.sizes.size() - 1; i-- > 0; row /= layout.sizes[i]) {
        const std::size_t index = row % layout.sizes[i];
        offset += index * layout.strides[i] * element;
        if (!whole_so_far) continue;
        const std::size_t count = std::min(layout.sizes[i] - index, (rect.rows - done) / box_rows);
        axes.push_back({count, layout.strides[i] * element, box_rows * row_bytes});
        box_rows *= count;
        whole_so_far = count == layout.sizes[i];
      }
      gather_box(*source, offset, std::move(axes), element, &out[done * row_bytes]);
      done += box_rows;
    }
  }
};

/// How many rows must be read together for the source to be read in long runs. It is 1 if rows are such runs.
std::size_t rows_for_long_runs(const StridedLayout& layout) {
  std::size_t wanted_rows = 1;
  std::size_t smallest_stride = layout.sizes.back() > 1 ? layout.strides.back() : SIZE_MAX;
  std::size_t rows_per_index = 1;
  for (std::size_t i = layout.sizes.size() - 1; i-- > 0; rows_per_index *= layout.sizes[i]) {
    if (layout.sizes[i] == 1 || layout.strides[i] == 0 || layout.strides[i] >= smallest_stride) continue;
    smallest_stride = layout.strides[i];
    wanted_rows = rows_per_index * std::min(layout.sizes[i], good_run_bytes / stored_bytes(layout.dtype, 1));
  }
  return wanted_rows;
}

}  // namespace

Tensor strided_tensor(SharedBytes source, StridedLayout layout) {
  const DType dtype = layout.dtype;
  Shape shape = layout.sizes;
  if (is_row_major(layout)) return stored_tensor(std::move(source), layout.offset, dtype, std::move(shape));
  const std::size_t band_rows = rows_for_long_runs(layout);
  return read_in_bands({dtype, std::move(shape), StridedReader{std::move(source), std::move(layout)}}, band_rows);
}

}  // namespace slipway
