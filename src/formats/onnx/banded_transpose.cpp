#include "formats/onnx/banded_transpose.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <exception>
#include <latch>
#include <map>
#include <mutex>
#include <utility>

#include "base/arithmetic.h"
#include "base/interrupt.h"
#include "base/pages.h"
#include "kernels/transpose.h"

namespace slipway {
namespace {

/// Some columns of the source, as rows. It is filled in strips of the source's rows.
class TransposedBand {
 public:
  TransposedBand(Tensor source, std::size_t first_column, std::size_t columns)
      : source_{std::move(source)},
        first_column_{first_column},
        columns_{columns},
        strip_rows_{round_up(divide_up(strip_values, columns), line_values)},
        failures_(divide_up(source_.rows(), strip_rows_)),
        unfinished_{std::ssize(failures_)},
        bytes_{stored_bytes(source_.dtype(), columns * source_.rows()), Pages::Use::dense} {}

  /// Fills strips until none is left, and waits for those that other threads have taken.
  const std::byte* content() {
    for (std::size_t strip = next_strip_++; strip < failures_.size(); strip = next_strip_++) {
      try {
        fill(strip);
      } catch (...) {
        failures_[strip] = std::current_exception();
      }
      unfinished_.count_down();
    }
    unfinished_.wait();
    for (const std::exception_ptr& failure : failures_) {
      if (failure) std::rethrow_exception(failure);
    }
    return bytes_.data();
  }

  /// Returns whether the whole band has now been served.
  bool count_served(std::size_t values) { return (served_values_ += values) >= columns_ * source_.rows(); }

 private:
  static constexpr std::size_t strip_values = 128 << 10;
  static constexpr std::size_t line_values = 32;  ///< So that a strip writes whole cache lines.

  void fill(std::size_t strip) {
    throw_if_interrupted();
    const std::size_t row = strip * strip_rows_;
    const Rect rect{row, std::min(strip_rows_, source_.rows() - row), first_column_, columns_};
    const std::size_t value_bytes = info(source_.dtype()).block_bytes;
    const auto buffer = std::make_unique_for_overwrite<std::byte[]>(rect.values() * value_bytes);
    const std::span values{buffer.get(), rect.values() * value_bytes};
    source_.read(rect, values);
    kernels::transpose(values, columns_, value_bytes, bytes_.data() + row * value_bytes, source_.rows());
  }

  Tensor source_;
  std::size_t first_column_;
  std::size_t columns_;
  std::size_t strip_rows_;
  std::vector<std::exception_ptr> failures_;  ///< By strip, so that the first does not depend on the threads.
  std::latch unfinished_;
  std::atomic<std::size_t> next_strip_ = 0;
  std::atomic<std::size_t> served_values_ = 0;
  Pages bytes_;
};

class BandedTranspose {
 public:
  BandedTranspose(Tensor source, std::size_t band_bytes) : source_{std::move(source)} {
    const std::size_t most_rows = std::max<std::size_t>(1, band_bytes / stored_bytes(source_.dtype(), source_.rows()));
    band_rows_ = divide_up(source_.columns(), divide_up(source_.columns(), most_rows));
  }

  void read(const Rect& rect, std::span<std::byte> out) {
    const std::size_t value_bytes = info(source_.dtype()).block_bytes;
    const std::size_t part_bytes = rect.columns * value_bytes;
    const std::size_t end = rect.row + rect.rows;
    for (std::size_t row = rect.row; row < end;) {
      const std::size_t first = row - row % band_rows_;
      const std::size_t rows = std::min(end, first + band_rows_) - row;
      const std::shared_ptr<TransposedBand> band = band_from(first);
      const std::byte* content = band->content();
      for (const std::size_t stop = row + rows; row < stop; ++row) {
        std::memcpy(&out[(row - rect.row) * part_bytes],
                    content + ((row - first) * source_.rows() + rect.column) * value_bytes, part_bytes);
      }
      if (band->count_served(rows * rect.columns)) {
        const std::scoped_lock lock{mutex_};
        bands_.erase(first);
      }
    }
  }

 private:
  std::shared_ptr<TransposedBand> band_from(std::size_t first) {
    const std::scoped_lock lock{mutex_};
    std::shared_ptr<TransposedBand>& band = bands_[first];
    if (!band) band = std::make_shared<TransposedBand>(source_, first, std::min(band_rows_, source_.columns() - first));
    return band;
  }

  Tensor source_;
  std::size_t band_rows_ = 0;
  std::mutex mutex_;
  std::map<std::size_t, std::shared_ptr<TransposedBand>> bands_;  ///< By their first row.
};

}  // namespace

Tensor transpose_in_bands(Tensor source, std::size_t band_bytes) {
  const DType dtype = source.dtype();
  Shape shape{source.columns(), source.rows()};
  auto bands = std::make_shared<BandedTranspose>(std::move(source), band_bytes);
  return {dtype, std::move(shape), [bands](const Rect& rect, std::span<std::byte> out) { bands->read(rect, out); }};
}

}  // namespace slipway
