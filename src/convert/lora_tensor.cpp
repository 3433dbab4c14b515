#include "convert/lora_tensor.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <deque>
#include <mutex>
#include <numeric>
#include <utility>

#include "base/interrupt.h"
#include "convert/derivation.h"
#include "kernels/low_rank.h"
#include "tensor/transforms.h"

namespace slipway {
namespace {

/// About the most values of a factor that are read at once. They should stay in a core's cache while they are in use.
constexpr std::size_t panel_values = 64 * 1024;
constexpr std::size_t norm_pass_values = 128 * 1024;

using Values = std::vector<float>;

}  // namespace

class FactorCache {
 public:
  /// A factor must always be cut into the same panels.
  std::shared_ptr<const Values> read(const std::shared_ptr<const Tensor>& factor, const Rect& panel) {
    const std::scoped_lock lock{mutex_};
    Entry& entry = entry_for(factor);
    if (const auto found = entry.panels.find(panel.column); found != entry.panels.end()) return found->second;
    auto values = std::make_shared<const Values>(factor->to_f32(panel));
    // Every row passes over all panels, so if they do not fit, keeping the first ones beats keeping the latest.
    if (entry.values + values->size() <= max_values) {
      entry.values += values->size();
      entry.panels.emplace(panel.column, values);
    }
    return values;
  }

 private:
  struct Entry {
    std::shared_ptr<const Tensor> factor;
    std::map<std::size_t, std::shared_ptr<const Values>> panels;  ///< By first column.
    std::size_t values = 0;
  };

  /// Workers are in one weight, or finishing one while they start the next.
  static constexpr std::size_t max_factors = 3;
  static constexpr std::size_t max_values = 10 << 20;

  Entry& entry_for(const std::shared_ptr<const Tensor>& factor) {
    const auto found = std::ranges::find(entries_, factor, &Entry::factor);
    if (found != entries_.end()) return *found;
    if (entries_.size() == max_factors) entries_.pop_front();
    return entries_.emplace_back(factor);
  }

  std::mutex mutex_;
  std::deque<Entry> entries_;
};

std::shared_ptr<FactorCache> make_factor_cache() { return std::make_shared<FactorCache>(); }

namespace {

/// base + (left x right) * scale
struct LowRankSum {
  Tensor base;
  Tensor left;
  std::shared_ptr<const Tensor> right;
  float scale;
  std::shared_ptr<FactorCache> cache;

  void operator()(const Rect& rect, std::span<float> out) const {
    base.read_f32(rect, out);
    const kernels::Matrix values{out.data(), rect.rows, rect.columns, rect.columns};
    const std::size_t rank = left.columns();
    // Whole tiles, and an odd number of them so that a panel's rows do not compete for the same cache lines.
    const std::size_t step = (panel_values / rank / 64 | 1) * 64;
    const std::size_t end = rect.column + rect.columns;
    for (std::size_t row = 0; row < rect.rows; row += step) {
      const std::size_t rows = std::min(step, rect.rows - row);
      const Values left_rows = left.to_f32(left.row_range(rect.row + row, rows));
      for (std::size_t start = rect.column / step * step; start < end; start += step) {
        const std::size_t width = std::min(step, right->columns() - start);
        const auto panel = cache->read(right, {0, rank, start, width});
        const std::size_t first = std::max(start, rect.column);
        const std::size_t columns = std::min(start + width, end) - first;
        kernels::add_low_rank({left_rows.data(), rows, rank, rank}, {&(*panel)[first - start], rank, columns, width},
                              scale, values.part(row, rows, first - rect.column, columns));
      }
    }
  }
};

double square(float value) { return static_cast<double>(value) * value; }

/// Several partial sums let the compiler use vectors, and their order is fixed.
double sum_of_squares(std::span<const float> values) {
  std::array<double, 8> sums{};
  for (; values.size() >= sums.size(); values = values.subspan(sums.size())) {
    for (std::size_t i = 0; i < sums.size(); ++i) sums[i] += square(values[i]);
  }
  for (const float value : values) sums[0] += square(value);
  return std::accumulate(sums.begin(), sums.end(), 0.0);
}

float gain(float magnitude, double squares) { return magnitude / static_cast<float>(std::sqrt(squares)); }

/// DoRA: scales the weights of each output, which are a row or a column of `direction`, to the length of its magnitude.
class Rescaled {
 public:
  Rescaled(Tensor direction, Tensor magnitude, bool by_column)
      : direction_{std::move(direction)}, magnitude_{std::move(magnitude)}, by_column_{by_column} {}

  void read(const Rect& rect, std::span<float> out) {
    direction_.read_f32(rect, out);
    // Whole rows bring their own norms, which spares most weights a second pass.
    const bool whole_rows = !by_column_ && rect.columns == direction_.columns();
    const Values& factors = whole_rows ? magnitudes() : gains();
    for (std::size_t row = 0; row < rect.rows; ++row) {
      const std::span<float> values = out.subspan(row * rect.columns, rect.columns);
      if (by_column_) {
        for (std::size_t i = 0; i < values.size(); ++i) values[i] *= factors[rect.column + i];
      } else {
        const float factor =
            whole_rows ? gain(factors[rect.row + row], sum_of_squares(values)) : factors[rect.row + row];
        for (float& value : values) value *= factor;
      }
    }
  }

 private:
  const Values& magnitudes() {
    const std::scoped_lock lock{mutex_};
    if (magnitudes_.empty()) magnitudes_ = magnitude_.to_f32();
    return magnitudes_;
  }

  const Values& gains() {
    const std::scoped_lock lock{mutex_};
    if (gains_.empty()) {
      Values gains = magnitude_.to_f32();
      std::ranges::transform(gains, squared_norms(), gains.begin(), gain);
      gains_ = std::move(gains);
    }
    return gains_;
  }

  std::vector<double> squared_norms() const {
    std::vector<double> sums(magnitude_.values());
    const std::size_t columns = direction_.columns();
    const std::size_t step = std::max<std::size_t>(1, norm_pass_values / columns);
    for (std::size_t first = 0; first < direction_.rows(); first += step) {
      throw_if_interrupted();
      const std::size_t rows = std::min(step, direction_.rows() - first);
      const Values block = direction_.to_f32(direction_.row_range(first, rows));
      for (std::size_t row = 0; row < rows; ++row) {
        const std::span values{&block[row * columns], columns};
        if (by_column_) {
          for (std::size_t i = 0; i < columns; ++i) sums[i] += square(values[i]);
        } else {
          sums[first + row] = sum_of_squares(values);
        }
      }
    }
    return sums;
  }

  Tensor direction_;
  Tensor magnitude_;
  bool by_column_;
  std::mutex mutex_;
  Values magnitudes_;
  Values gains_;
};

}  // namespace

Tensor with_low_rank(Tensor base, const LowRankUpdate& update, bool transposed, std::shared_ptr<FactorCache> cache) {
  const Shape shape = base.shape();
  const Tensor left = transposed ? transpose(update.down) : update.up;
  const auto right = std::make_shared<const Tensor>(transposed ? transpose(update.up) : update.down);
  Tensor sum = computed_tensor(shape, LowRankSum{std::move(base), left, right, update.scale, std::move(cache)});
  if (!update.magnitude) return sum;
  const auto rescaled = std::make_shared<Rescaled>(std::move(sum), *update.magnitude, transposed);
  return computed_tensor(shape, [rescaled](const Rect& rect, std::span<float> out) { rescaled->read(rect, out); });
}

Tensor with_rows(Tensor base, const RowUpdate& update) {
  std::map<std::size_t, std::size_t> sources;
  for (std::size_t i = 0; i < update.rows.size(); ++i) sources[update.rows[i]] = i;
  const Shape shape = base.shape();
  return computed_tensor(
      shape, [base = std::move(base), values = update.values, sources](const Rect& rect, std::span<float> out) {
        base.read_f32(rect, out);
        const auto end = sources.lower_bound(rect.row + rect.rows);
        for (auto source = sources.lower_bound(rect.row); source != end; ++source) {
          values.read_f32({source->second, 1, rect.column, rect.columns},
                          out.subspan((source->first - rect.row) * rect.columns, rect.columns));
        }
      });
}

Tensor with_bias(Tensor base, const BiasUpdate& update) {
  const Shape shape = base.shape();
  return computed_tensor(shape, [base = std::move(base), update](const Rect& rect, std::span<float> out) {
    base.read_f32(rect, out);
    const Values values = update.values.to_f32(rect);
    for (std::size_t i = 0; i < out.size(); ++i) out[i] += values[i] * update.scale;
  });
}

}  // namespace slipway
