#include "formats/onnx/nbits_matrix.h"

#include <algorithm>
#include <cstring>
#include <functional>
#include <mutex>
#include <shared_mutex>
#include <utility>

#include "base/arithmetic.h"
#include "base/pages.h"
#include "kernels/nbits.h"

namespace slipway {
namespace {

using kernels::nbits_block_values;

class NbitsQuantizer {
 public:
  NbitsQuantizer(Tensor source, std::vector<float> importance, std::size_t bits, DType scale_type,
                 std::size_t kept_bytes)
      : source_{std::move(source)},
        importance_{std::move(importance)},
        bits_{bits},
        scale_type_{info(scale_type)},
        row_blocks_{divide_up(source_.columns(), nbits_block_values)},
        keepable_rows_{std::min(source_.rows(), kept_bytes / scale_row_bytes())} {
    if (!importance_.empty()) importance_.resize(row_blocks_ * nbits_block_values, 1);
  }

  std::size_t row_blocks() const { return row_blocks_; }
  std::size_t code_row_bytes() const { return row_blocks_ * nbits_block_values * bits_ / 8; }
  std::size_t scale_row_bytes() const { return row_blocks_ * scale_type_.block_bytes; }

  void read_codes(std::size_t row, std::size_t rows, std::span<std::byte> out, ErrorMeter* meter) {
    const std::shared_lock working{in_progress_};
    std::vector<std::byte> scales(rows * scale_row_bytes());
    quantize(row, rows, out, scales, meter);
    if (row >= keepable_rows_) return;

    const std::size_t count = std::min(rows, keepable_rows_ - row);
    const std::scoped_lock lock{mutex_};
    if (kept_rows_ == 0) {
      kept_ = Pages{keepable_rows_ * scale_row_bytes(), Pages::Use::dense};
      is_kept_.assign(keepable_rows_, false);
    }
    std::memcpy(kept_.data() + row * scale_row_bytes(), scales.data(), count * scale_row_bytes());
    for (std::size_t i = row; i < row + count; ++i) {
      kept_rows_ += is_kept_[i] ? 0 : 1;
      is_kept_[i] = true;
    }
  }

  void read_scales(std::size_t row, std::size_t rows, std::span<std::byte> out) {
    const std::vector<bool> taken = take_kept(row, rows, out);
    for (auto gap = std::ranges::find(taken, false); gap != taken.end();) {
      const auto gap_end = std::find(gap, taken.end(), true);
      const std::size_t first = gap - taken.begin();
      quantize(row + first, gap_end - gap, {}, out.subspan(first * scale_row_bytes()), nullptr);
      gap = std::find(gap_end, taken.end(), false);
    }
  }

 private:
  /// Returns which of the rows it has filled.
  std::vector<bool> take_kept(std::size_t row, std::size_t rows, std::span<std::byte> out) {
    const std::scoped_lock lock{in_progress_};
    std::vector<bool> taken(rows);
    for (std::size_t i = row; i < std::min(row + rows, is_kept_.size()); ++i) {
      if (!is_kept_[i]) continue;
      std::memcpy(&out[(i - row) * scale_row_bytes()], kept_.data() + i * scale_row_bytes(), scale_row_bytes());
      taken[i - row] = true;
      is_kept_[i] = false;
      if (--kept_rows_ == 0) kept_ = {};
    }
    return taken;
  }

  /// `codes` may be empty. Works on a few rows at a time, which stay in the core's cache through all steps.
  void quantize(std::size_t row, std::size_t rows, std::span<std::byte> codes, std::span<std::byte> scales,
                ErrorMeter* meter) const {
    constexpr std::size_t step_values = 128 << 10;
    const std::size_t width = row_blocks_ * nbits_block_values;
    const std::size_t step_rows = std::min(rows, divide_up(step_values, width));
    const auto buffer = std::make_unique_for_overwrite<float[]>(step_rows * (2 * width + row_blocks_));
    for (std::size_t done = 0; done < rows; done += step_rows) {
      const std::size_t count = std::min(step_rows, rows - done);
      const std::span values{buffer.get(), count * width};
      const std::span restored{std::to_address(values.end()), count * width};
      const std::span block_scales{std::to_address(restored.end()), count * row_blocks_};
      const std::span original = values.first(count * source_.columns());
      source_.read_f32(source_.row_range(row + done, count), original);
      widen_rows(values, count);

      kernels::choose_nbits_scales(values, importance_, bits_, block_scales);
      const std::span stored = scales.subspan(done * scale_row_bytes(), count * scale_row_bytes());
      scale_type_.encode(block_scales, stored);
      if (codes.empty()) continue;
      scale_type_.decode(stored, block_scales);
      kernels::encode_nbits(values, bits_, block_scales, codes.subspan(done * code_row_bytes()), restored);
      if (meter != nullptr) measure(values, restored, *meter);
    }
  }

  /// Moves dense rows apart, and puts zeros between them.
  void widen_rows(std::span<float> values, std::size_t rows) const {
    const std::size_t columns = source_.columns();
    const std::size_t width = values.size() / rows;
    if (width == columns) return;
    for (std::size_t row = rows; row-- > 0;) {
      std::memmove(&values[row * width], &values[row * columns], columns * sizeof(float));
      std::ranges::fill(values.subspan(row * width + columns, width - columns), 0.0F);
    }
  }

  void measure(std::span<const float> values, std::span<const float> restored, ErrorMeter& meter) const {
    const std::size_t padding = row_blocks_ * nbits_block_values - source_.columns();
    const std::size_t run = padding == 0 ? values.size() : source_.columns();
    for (std::size_t first = 0; first < values.size(); first += run + padding) {
      meter.add(values.subspan(first, run), restored.subspan(first, run));
    }
  }

  Tensor source_;
  std::vector<float> importance_;
  std::size_t bits_;
  const DTypeInfo& scale_type_;
  std::size_t row_blocks_;
  std::size_t keepable_rows_;

  std::shared_mutex in_progress_;  ///< Shared by those who make codes, so that one who wants scales waits for them.
  std::mutex mutex_;               ///< Keeps them apart at what follows.
  Pages kept_;
  std::vector<bool> is_kept_;
  std::size_t kept_rows_ = 0;
};

/// A matrix from a function that fills the whole rows of a rectangle.
Tensor from_whole_rows(DType dtype, std::size_t rows, std::size_t columns, Tensor::Reader read_rows) {
  auto reader = [dtype, columns, read_rows = std::move(read_rows)](const Rect& rect, std::span<std::byte> out) {
    if (rect.columns == columns) {
      read_rows(rect, out);
      return;
    }
    std::vector<std::byte> whole(stored_bytes(dtype, rect.rows * columns));
    read_rows(rect, whole);
    const std::size_t part_bytes = out.size() / rect.rows;
    for (std::size_t row = 0; row < rect.rows; ++row) {
      std::memcpy(&out[row * part_bytes], &whole[stored_bytes(dtype, row * columns + rect.column)], part_bytes);
    }
  };
  return {dtype, {rows, columns}, std::move(reader)};
}

}  // namespace

NbitsMatrix quantize_nbits(Tensor source, std::vector<float> importance, std::size_t bits, DType scale_type,
                           std::size_t kept_bytes) {
  const std::size_t rows = source.rows();
  const auto meter = std::make_shared<ErrorMeter>();
  const auto quantizer =
      std::make_shared<NbitsQuantizer>(std::move(source), std::move(importance), bits, scale_type, kept_bytes);
  const auto read_codes = [quantizer, meter](const Rect& rect, std::span<std::byte> out) {
    quantizer->read_codes(rect.row, rect.rows, out, rect.column == 0 ? meter.get() : nullptr);
  };
  const auto read_scales = [quantizer](const Rect& rect, std::span<std::byte> out) {
    quantizer->read_scales(rect.row, rect.rows, out);
  };
  return {from_whole_rows(DType::u8, rows, quantizer->code_row_bytes(), read_codes),
          from_whole_rows(scale_type, rows, quantizer->row_blocks(), read_scales), meter};
}

}  // namespace slipway
