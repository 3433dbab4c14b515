#include "formats/scaled/encoding.h"

#include <algorithm>
#include <cmath>
#include <future>
#include <iterator>
#include <map>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "base/arithmetic.h"
#include "base/error.h"
#include "formats/scaled/flat.h"
#include "kernels/codecs.h"
#include "tensor/error_meter.h"

namespace slipway {
namespace {

/// The scales of the pieces of codes that have been begun, by their first group. Whoever waits for one waits for a
/// thread that is computing it and needs nothing from here.
class KeptScales {
 public:
  struct Piece {
    std::size_t first = 0;
    std::size_t end = 0;
    std::shared_future<std::vector<float>> scales;
    std::size_t taken = 0;
  };

  /// Does nothing once 16 MiB are kept, so that memory does not grow with the matrix.
  void keep(const Piece& piece) {
    constexpr std::size_t max_kept_scales = 4 << 20;
    const std::scoped_lock lock{mutex_};
    const std::size_t count = piece.end - piece.first;
    if (kept_ + count <= max_kept_scales && pieces_.emplace(piece.first, piece).second) kept_ += count;
  }

  /// The first piece that has any of the groups [first, end). It is forgotten when all of its scales have been taken.
  std::optional<Piece> take(std::size_t first, std::size_t end) {
    const std::scoped_lock lock{mutex_};
    auto found = pieces_.upper_bound(first);
    if (found != pieces_.begin() && std::prev(found)->second.end > first) --found;
    if (found == pieces_.end() || found->first >= end) return std::nullopt;
    found->second.taken += std::min(end, found->second.end) - std::max(first, found->first);
    Piece piece = found->second;
    if (piece.taken >= piece.end - piece.first) {
      kept_ -= piece.end - piece.first;
      pieces_.erase(found);
    }
    return piece;
  }

 private:
  std::mutex mutex_;
  std::map<std::size_t, Piece> pieces_;
  std::size_t kept_ = 0;
};

class ScaledEncoder {
 public:
  ScaledEncoder(Tensor matrix, ScaledEncoding encoding, std::shared_ptr<ErrorMeter> meter)
      : matrix_{std::move(matrix)}, encoding_{std::move(encoding)}, meter_{std::move(meter)} {}

  void read_codes(const Rect& rect, std::span<std::byte> out) {
    const std::size_t row_bytes = encoding_.code_shape.back();
    const std::size_t group_bytes = encoding_.group_values / encoding_.codes_per_byte;
    const std::size_t first = rect.row * row_bytes / group_bytes;
    const std::size_t end = divide_up((rect.row + rect.rows) * row_bytes, group_bytes);
    if (code_bytes(first, end) == out.size()) {
      encode_and_keep(first, end, out, true);
      return;
    }
    std::vector<std::byte> groups(code_bytes(first, end));
    encode_and_keep(first, end, groups, rect.column == 0);
    for (std::size_t row = 0; row < rect.rows; ++row) {
      const std::size_t at = (rect.row + row) * row_bytes + rect.column - first * group_bytes;
      std::copy_n(&groups[at], rect.columns, &out[row * rect.columns]);
    }
  }

  void read_scales(const Rect& rect, std::span<std::byte> out) {
    const std::size_t first = rect.row + rect.column;
    const std::size_t end = first + rect.values();
    std::vector<float> scales(rect.values());
    for (std::size_t next = first; next < end;) {
      const std::optional<KeptScales::Piece> piece = kept_.take(next, end);
      const std::size_t missing = (piece ? std::max(piece->first, next) : end) - next;
      compute_scales(next, std::span{scales}.subspan(next - first, missing));
      next += missing;
      if (!piece) break;
      const std::size_t count = std::min(piece->end, end) - next;
      std::copy_n(&piece->scales.get()[next - piece->first], count, &scales[next - first]);
      next += count;
    }
    info(encoding_.scale_dtype).encode(scales, out);
  }

 private:
  std::size_t values_in(std::size_t first, std::size_t end) const {
    return std::min(end * encoding_.group_values, matrix_.values()) - first * encoding_.group_values;
  }

  std::size_t code_bytes(std::size_t first, std::size_t end) const {
    return divide_up(values_in(first, end), encoding_.codes_per_byte);
  }

  /// How many groups have about this many values.
  std::size_t groups_in(std::size_t values) const { return std::max<std::size_t>(values / encoding_.group_values, 1); }

  /// Encodes the groups from `first` on. The f32 values are made a few at a time, and so never leave the first cache.
  kernels::Deviation encode(std::size_t first, std::span<std::byte> codes, std::span<float> scales) const {
    const DType dtype = matrix_.dtype();
    const std::size_t size = stored_bytes(dtype, values_in(first, first + scales.size()));
    const auto stored = std::make_unique_for_overwrite<std::byte[]>(size);
    read_flat_bytes(matrix_, stored_bytes(dtype, first * encoding_.group_values), {stored.get(), size});

    const std::size_t run_groups = groups_in(4096);
    const auto buffer = std::make_unique_for_overwrite<float[]>(run_groups * encoding_.group_values);
    kernels::Deviation total;
    for (std::size_t done = 0; done < scales.size(); done += run_groups) {
      const std::size_t groups = std::min(run_groups, scales.size() - done);
      const std::size_t at = done * encoding_.group_values;
      const std::span values{buffer.get(), values_in(first + done, first + done + groups)};
      info(dtype).decode({&stored[stored_bytes(dtype, at)], stored_bytes(dtype, values.size())}, values);
      const kernels::Deviation run = encoding_.encode(
          values, codes.subspan(at / encoding_.codes_per_byte, divide_up(values.size(), encoding_.codes_per_byte)),
          scales.subspan(done, groups));
      total = {total.original_squares + run.original_squares, total.error_squares + run.error_squares,
               std::max(total.largest_error, run.largest_error)};
    }
    check_range(kernels::max_magnitude(scales));
    return total;
  }

  void check_range(float largest) const {
    if (largest < encoding_.overflow) return;
    throw Error{Kind::bad_input, "holds a value of magnitude {:.9g}, which cannot be quantized; {}", largest,
                std::isfinite(largest) ? "choose another target, or leave this module out of --modules"
                                       : "the checkpoint is damaged or its training diverged, so use another"};
  }

  void encode_and_keep(std::size_t first, std::size_t end, std::span<std::byte> codes, bool measured) {
    std::promise<std::vector<float>> promise;
    if (measured) kept_.keep({first, end, promise.get_future()});
    try {
      std::vector<float> scales(end - first);
      const kernels::Deviation deviation = encode(first, codes, scales);
      if (measured && meter_) meter_->add(deviation, values_in(first, end));
      promise.set_value(std::move(scales));
    } catch (...) {
      promise.set_exception(std::current_exception());
      throw;
    }
  }

  void compute_scales(std::size_t first, std::span<float> scales) const {
    const std::size_t piece_groups = groups_in(128 * 1024);
    std::vector<std::byte> codes;
    for (std::size_t done = 0; done < scales.size(); done += piece_groups) {
      const std::size_t groups = std::min(piece_groups, scales.size() - done);
      codes.resize(code_bytes(first + done, first + done + groups));
      encode(first + done, codes, scales.subspan(done, groups));
    }
  }

  Tensor matrix_;
  ScaledEncoding encoding_;
  std::shared_ptr<ErrorMeter> meter_;
  KeptScales kept_;
};

}  // namespace

EncodedMatrix encode_scaled(Tensor matrix, ScaledEncoding encoding, std::shared_ptr<ErrorMeter> meter) {
  const auto encoder = std::make_shared<ScaledEncoder>(std::move(matrix), encoding, std::move(meter));
  return {
      {encoding.code_dtype, std::move(encoding.code_shape), std::bind_front(&ScaledEncoder::read_codes, encoder)},
      {encoding.scale_dtype, std::move(encoding.scale_shape), std::bind_front(&ScaledEncoder::read_scales, encoder)}};
}

}  // namespace slipway
