#include "measure/rounding_check.h"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <vector>

#include "base/interrupt.h"

namespace slipway {

RoundingCheck check_rounding(const Tensor& original, const Tensor& restored, const QuantizedWeight& quantized,
                             ThreadPool& pool) {
  // What a cast to bf16, or to f16's subnormal numbers, may add.
  const float relative = quantized.relative_tolerance + 0x1.2p-8F;
  constexpr float absolute = 0x1p-24F;

  std::vector<Rect> pieces;
  for (std::size_t done = 0; done < original.values(); done += pieces.back().values()) {
    pieces.push_back(original.piece_from(done));
  }
  std::mutex mutex;
  RoundingCheck total;
  float largest_original = 0;
  pool.for_each(pieces.size(), [&](std::size_t index) {
    throw_if_interrupted();
    const std::vector<float> wanted = original.to_f32(pieces[index]);
    const std::vector<float> found = restored.to_f32(pieces[index]);
    const std::vector<float> tolerance = quantized.tolerance.to_f32(pieces[index]);
    RoundingCheck piece;
    float largest = 0;
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      const float error = std::abs(found[i] - wanted[i]);
      const bool is_within = std::isfinite(error) && error <= tolerance[i] + relative * std::abs(wanted[i]) + absolute;
      piece.values_beyond += is_within ? 0 : 1;
      piece.largest_error = std::max(piece.largest_error, std::isnan(error) ? INFINITY : error);
      largest = std::max(largest, std::abs(wanted[i]));
    }
    const std::scoped_lock lock{mutex};
    total = {total.values_beyond + piece.values_beyond, std::max(total.largest_error, piece.largest_error)};
    largest_original = std::max(largest_original, largest);
  });
  // The tolerances come from the stored scales, so absurd scales would excuse anything. No format errs this much.
  if (total.values_beyond == 0 && total.largest_error > largest_original / 4 + 0x1p-16F) total.values_beyond = 1;
  return total;
}

}  // namespace slipway
