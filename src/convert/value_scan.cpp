#include "convert/value_scan.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/interrupt.h"
#include "base/progress.h"
#include "base/thread_pool.h"

namespace slipway {
namespace {

constexpr std::size_t max_threads = 32;
constexpr std::size_t pieces_at_once = 1024;
constexpr std::size_t run_values = 1024;  ///< Decoded at a time: whole blocks of any dtype, and within the L1 cache.

struct Piece {
  std::size_t tensor;
  Rect rect;
  ValueStats stats;
};

void add(ValueStats& total, const ValueStats& part) {
  total.nan += part.nan;
  total.infinite += part.infinite;
  total.all_zero = total.all_zero && part.all_zero;
}

/// A fixed count and no branches let the compiler use vectors.
template <typename Real>
ValueStats scan_run(const std::array<Real, run_values>& run) {
  unsigned nan = 0;
  unsigned infinite = 0;
  unsigned zero = 0;
  for (const Real value : run) {
    nan += std::isnan(value) ? 1 : 0;
    infinite += std::abs(value) == std::numeric_limits<Real>::infinity() ? 1 : 0;
    zero += value == 0 ? 1 : 0;
  }
  return {nan, infinite, zero == run_values};
}

/// `dtype` is f64 or decodes exactly to f32.
template <typename Real>
ValueStats scan_reals(DType dtype, std::span<const std::byte> bytes) {
  ValueStats stats{.all_zero = true};
  std::array<Real, run_values> run{};
  while (!bytes.empty()) {
    const std::span part = bytes.first(std::min(bytes.size(), stored_bytes(dtype, run_values)));
    const std::size_t count = part.size() / info(dtype).block_bytes * info(dtype).block_values;
    if constexpr (std::is_same_v<Real, double>) {
      std::memcpy(run.data(), part.data(), part.size());
    } else {
      info(dtype).decode(part, std::span{run}.first(count));
    }
    std::ranges::fill(std::span{run}.subspan(count), Real{0});
    add(stats, scan_run(run));
    bytes = bytes.subspan(part.size());
  }
  return stats;
}

ValueStats scan_piece(const Tensor& tensor, const Rect& rect) {
  const DType dtype = tensor.dtype();
  thread_local std::vector<std::byte> bytes;
  bytes.resize(stored_bytes(dtype, rect.values()));
  tensor.read(rect, bytes);
  if (dtype == DType::f64) return scan_reals<double>(dtype, bytes);
  if (dtype == DType::c64) return scan_reals<float>(DType::f32, bytes);
  if (info(dtype).floating) return scan_reals<float>(dtype, bytes);
  const std::byte magnitude{dtype == DType::f4_x2 ? std::uint8_t{0x77} : std::uint8_t{0xFF}};
  return {.all_zero = std::ranges::all_of(bytes, [&](std::byte byte) { return (byte & magnitude) == std::byte{0}; })};
}

}  // namespace

std::vector<ValueStats> scan_values(std::span<const Tensor> tensors, std::size_t threads) {
  std::uint64_t total_bytes = 0;
  for (const Tensor& tensor : tensors) total_bytes += tensor.bytes();
  Progress progress{"scanning", total_bytes, Progress::Unit::bytes};
  ThreadPool pool{std::min(threads, max_threads)};
  std::vector<ValueStats> totals;
  std::vector<Piece> pieces;
  const auto scan_pieces = [&] {
    pool.for_each(pieces.size(), [&](std::size_t index) {
      throw_if_interrupted();
      Piece& piece = pieces[index];
      piece.stats = scan_piece(tensors[piece.tensor], piece.rect);
      progress.advance(stored_bytes(tensors[piece.tensor].dtype(), piece.rect.values()));
    });
    for (const Piece& piece : pieces) add(totals[piece.tensor], piece.stats);
    pieces.clear();
  };
  for (const Tensor& tensor : tensors) {
    totals.push_back({.all_zero = tensor.values() > 0});
    for (std::size_t done = 0; done < tensor.values();) {
      pieces.push_back({totals.size() - 1, tensor.piece_from(done)});
      done += pieces.back().rect.values();
      if (pieces.size() == pieces_at_once) scan_pieces();
    }
  }
  scan_pieces();
  return totals;
}

}  // namespace slipway
