#include "measure/tensor_comparison.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <cstring>
#include <limits>
#include <stdexcept>

#include "base/arithmetic.h"
#include "base/interrupt.h"
#include "measure/exact_values.h"

namespace slipway {
namespace {

constexpr std::size_t piece_values = std::size_t{1} << 18;
constexpr std::size_t pieces_at_once = 256;
constexpr std::size_t run_values = 1024;  ///< Decoded at a time: whole blocks of any dtype, and within the L1 cache.

/// A tensor cut into whole rows, or into parts of one row where rows are long.
class Pieces {
 public:
  explicit Pieces(const Tensor& tensor)
      : whole_{tensor.whole()},
        rows_each_{std::max<std::size_t>(piece_values / whole_.columns, 1)},
        per_row_{divide_up(whole_.columns, piece_values)} {}

  std::size_t size() const { return divide_up(whole_.rows, rows_each_) * per_row_; }

  Rect operator[](std::size_t index) const {
    const std::size_t row = index / per_row_ * rows_each_;
    const std::size_t column = index % per_row_ * piece_values;
    return {row, std::min(rows_each_, whole_.rows - row), column, std::min(piece_values, whole_.columns - column)};
  }

 private:
  Rect whole_;
  std::size_t rows_each_;
  std::size_t per_row_;
};

class StoredPiece {
 public:
  StoredPiece(const Tensor& tensor, const Rect& rect)
      : dtype_{tensor.dtype()},
        bytes_{std::make_unique_for_overwrite<std::byte[]>(stored_bytes(dtype_, rect.values()))} {
    throw_if_interrupted();
    tensor.read(rect, {bytes_.get(), stored_bytes(dtype_, rect.values())});
  }

  std::span<const std::byte> bytes(std::size_t first, std::size_t count) const {
    return {&bytes_[stored_bytes(dtype_, first)], stored_bytes(dtype_, count)};
  }

  void decode(std::size_t first, std::span<float> out) const { info(dtype_).decode(bytes(first, out.size()), out); }
  void decode(std::size_t first, std::span<ExactValue> out) const {
    decode_exactly(dtype_, bytes(first, out.size()), out);
  }

 private:
  DType dtype_;
  std::unique_ptr<std::byte[]> bytes_;
};

struct Tally {
  std::uint64_t differing = 0;
  std::uint64_t nonfinite = 0;
  double largest = 0;
  long double squared_error = 0;  ///< The square of an f64 need not fit in one.
  long double squared_reference = 0;

  void add(const Tally& other) {
    differing += other.differing;
    nonfinite += other.nonfinite;
    largest = std::max(largest, other.largest);
    squared_error += other.squared_error;
    squared_reference += other.squared_reference;
  }

  void add(const ExactValue& reference, const ExactValue& other) {
    if (!std::isfinite(reference.nearest) || !std::isfinite(other.nearest)) {
      const bool same = reference == other || (std::isnan(reference.nearest) && std::isnan(other.nearest));
      if (!same) add({.differing = 1, .nonfinite = 1});
      return;
    }
    const double error = std::abs((other.nearest - reference.nearest) + (other.rest - reference.rest));
    add({reference == other ? 0U : 1U, 0, error, static_cast<long double>(error) * error,
         static_cast<long double>(reference.nearest) * reference.nearest});
  }
};

Tally tally_run(std::span<const ExactValue> reference, std::span<const ExactValue> other) {
  Tally tally;
  for (std::size_t i = 0; i < reference.size(); ++i) tally.add(reference[i], other[i]);
  return tally;
}

/// Takes the values to be finite, which keeps the loop free of branches, and looks again if the sums say otherwise.
Tally tally_run(std::span<const float> reference, std::span<const float> other) {
  std::uint64_t differing = 0;
  double largest = 0;
  double squared_error = 0;
  double squared_reference = 0;
  for (std::size_t i = 0; i < reference.size(); ++i) {
    const double value = reference[i];
    const double error = std::abs(other[i] - value);
    differing += error > 0 ? 1 : 0;
    largest = std::max(largest, error);
    squared_error += error * error;
    squared_reference += value * value;
  }
  if (std::isfinite(squared_error)) return {differing, 0, largest, squared_error, squared_reference};
  Tally tally;
  for (std::size_t i = 0; i < reference.size(); ++i) tally.add({reference[i]}, {other[i]});
  return tally;
}

template <typename Value>
Tally tally_piece(const Tensor& reference, const Tensor& other, const Rect& rect) {
  const StoredPiece reference_piece{reference, rect};
  const StoredPiece other_piece{other, rect};
  std::array<Value, run_values> reference_run{};
  std::array<Value, run_values> other_run{};
  Tally tally;
  for (std::size_t first = 0; first < rect.values(); first += run_values) {
    const std::size_t count = std::min(run_values, rect.values() - first);
    reference_piece.decode(first, std::span{reference_run}.first(count));
    other_piece.decode(first, std::span{other_run}.first(count));
    tally.add(tally_run(std::span{reference_run}.first(count), std::span{other_run}.first(count)));
  }
  return tally;
}

/// For elements that are equal or not, but have no distance.
Tally tally_bytes(const Tensor& reference, const Tensor& other, const Rect& rect) {
  if (reference.dtype() != other.dtype()) return {.differing = rect.values()};
  const StoredPiece reference_piece{reference, rect};
  const StoredPiece other_piece{other, rect};
  Tally tally;
  for (std::size_t i = 0; i < rect.values(); ++i) {
    if (!std::ranges::equal(reference_piece.bytes(i, 1), other_piece.bytes(i, 1))) ++tally.differing;
  }
  return tally;
}

}  // namespace

bool same_bytes(const Tensor& reference, const Tensor& other, ThreadPool& pool) {
  if (reference.dtype() != other.dtype() || reference.shape() != other.shape()) return false;
  if (reference.values() == 0) return true;
  const Pieces pieces{reference};
  std::atomic<bool> same = true;
  for (std::size_t first = 0; same && first < pieces.size(); first += pieces_at_once) {
    pool.for_each(std::min(pieces_at_once, pieces.size() - first), [&](std::size_t index) {
      if (!same) return;
      const Rect rect = pieces[first + index];
      const StoredPiece reference_piece{reference, rect};
      const StoredPiece other_piece{other, rect};
      const std::span bytes = reference_piece.bytes(0, rect.values());
      if (std::memcmp(bytes.data(), other_piece.bytes(0, rect.values()).data(), bytes.size()) != 0) same = false;
    });
  }
  return same;
}

TensorComparison compare_tensors(const Tensor& reference, const Tensor& other, ThreadPool& pool) {
  if (reference.shape() != other.shape()) throw std::logic_error{"tensors of different shapes were compared"};
  if (reference.values() == 0 || same_bytes(reference, other, pool)) return {};

  const Pieces pieces{reference};
  const bool in_f32 = decodes_exactly_to_f32(reference.dtype()) && decodes_exactly_to_f32(other.dtype());
  const bool are_numbers = has_exact_values(reference.dtype()) && has_exact_values(other.dtype());
  auto* tally_of = in_f32 ? tally_piece<float> : tally_piece<ExactValue>;
  if (!are_numbers) tally_of = tally_bytes;
  Tally total;
  for (std::size_t first = 0; first < pieces.size(); first += pieces_at_once) {
    std::vector<Tally> tallies(std::min(pieces_at_once, pieces.size() - first));
    pool.for_each(tallies.size(), [&](std::size_t i) { tallies[i] = tally_of(reference, other, pieces[first + i]); });
    for (const Tally& tally : tallies) total.add(tally);
  }

  constexpr double infinity = std::numeric_limits<double>::infinity();
  constexpr double unknown = std::numeric_limits<double>::quiet_NaN();
  if (total.differing == 0) return {};
  if (!are_numbers) return {total.differing, 0, unknown, unknown};
  if (total.nonfinite > 0) return {total.differing, total.nonfinite, infinity, infinity};
  return {total.differing, 0, total.largest,
          static_cast<double>(std::sqrt(total.squared_error / total.squared_reference))};
}

}  // namespace slipway
