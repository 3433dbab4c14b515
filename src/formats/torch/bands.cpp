#include "formats/torch/bands.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <list>
#include <mutex>

#include "base/pages.h"

namespace slipway {
namespace {

constexpr std::size_t max_band_bytes = 32 << 20;
constexpr std::size_t max_kept_bytes = 2 * max_band_bytes;
// A narrower rectangle takes few reads as it is.
constexpr std::size_t min_columns = 256;

struct Band {
  std::uint64_t tensor_id = 0;
  Rect rect;
  std::size_t size = 0;
  std::atomic<std::size_t> served_bytes = 0;
  std::mutex filling;
  Pages bytes;

  /// The first caller reads the band while the others wait.
  const std::byte* content(const Tensor& source) {
    const std::scoped_lock lock{filling};
    if (bytes.size() == 0) {
      Pages fresh{size, Pages::Use::dense};
      source.read(rect, {fresh.data(), size});
      bytes = std::move(fresh);
    }
    return bytes.data();
  }
};

/// Gives up the band that was used longest ago when it is full.
class BandCache {
 public:
  std::shared_ptr<Band> find_or_add(std::uint64_t tensor_id, const Rect& rect, std::size_t size) {
    const std::scoped_lock lock{mutex_};
    const auto found = std::ranges::find_if(
        bands_, [&](const auto& band) { return band->tensor_id == tensor_id && band->rect.row == rect.row; });
    if (found != bands_.end()) {
      bands_.splice(bands_.begin(), bands_, found);
      return bands_.front();
    }
    for (kept_bytes_ += size; kept_bytes_ > max_kept_bytes; bands_.pop_back()) kept_bytes_ -= bands_.back()->size;
    return bands_.emplace_front(std::make_shared<Band>(tensor_id, rect, size));
  }

  void drop(const std::shared_ptr<Band>& band) {
    const std::scoped_lock lock{mutex_};
    kept_bytes_ -= bands_.remove(band) * band->size;
  }

 private:
  std::mutex mutex_;
  std::list<std::shared_ptr<Band>> bands_;
  std::size_t kept_bytes_ = 0;
};

struct BandedReader {
  Tensor source;
  std::size_t band_rows;
  std::uint64_t id;

  void operator()(const Rect& rect, std::span<std::byte> out) const {
    if (rect.rows >= band_rows || rect.columns < std::min(source.columns(), min_columns)) {
      source.read(rect, out);
      return;
    }
    static BandCache cache;
    const std::size_t row_bytes = stored_bytes(source.dtype(), source.columns());
    const std::size_t part_bytes = out.size() / rect.rows;
    const std::size_t end = rect.row + rect.rows;
    for (std::size_t row = rect.row; row < end;) {
      const std::size_t first = row - row % band_rows;
      const std::size_t rows = std::min(band_rows, source.rows() - first);
      const auto band = cache.find_or_add(id, source.row_range(first, rows), rows * row_bytes);
      const std::byte* content = band->content(source) + stored_bytes(source.dtype(), rect.column);
      const std::size_t served_rows = std::min(end, first + rows) - row;
      for (const std::size_t stop = row + served_rows; row < stop; ++row) {
        std::memcpy(&out[(row - rect.row) * part_bytes], content + (row - first) * row_bytes, part_bytes);
      }
      band->served_bytes += served_rows * part_bytes;
      if (band->served_bytes >= band->size) cache.drop(band);
    }
  }
};

}  // namespace

Tensor read_in_bands(Tensor source, std::size_t wanted_rows) {
  static std::atomic<std::uint64_t> next_id = 0;
  const std::size_t row_bytes = stored_bytes(source.dtype(), source.columns());
  const std::size_t band_rows = std::min({wanted_rows, source.rows(), max_band_bytes / row_bytes});
  if (band_rows < 2) return source;
  return {source.dtype(), source.shape(), BandedReader{source, band_rows, next_id++}};
}

}  // namespace slipway
