#include "kernels/softmax.h"

#include <algorithm>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/softmax.cpp"
#include <hwy/foreach_target.h>

#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace slipway::kernels::HWY_NAMESPACE {
namespace {

/// Short f32 sums added up in f64, since a vocabulary has many terms too small to move an f32 total.
template <typename Term>
HWY_INLINE double long_sum_of(std::size_t size, const Term& term) {
  constexpr std::size_t stretch = 512;
  double total = 0;
  for (std::size_t first = 0; first < size; first += stretch) {
    total += sum_of(std::min(stretch, size - first), [&](std::size_t i) SLIPWAY_INLINE { return term(first + i); });
  }
  return total;
}

HWY_INLINE Floats load_less(std::span<const float> logits, std::size_t first, float amount) {
  return hn::Sub(load_or(-INFINITY, logits.data(), first, logits.size()), hn::Set(df, amount));
}

HWY_INLINE Floats exponential_or_nan(Floats x) { return hn::IfThenElse(hn::IsNaN(x), x, exponential(x)); }

double log_sum_exp(std::span<const float> logits) {
  const float largest = largest_of(logits.data(), logits.size());
  const auto weight = [&](std::size_t i) SLIPWAY_INLINE { return exponential_or_nan(load_less(logits, i, largest)); };
  return largest + std::log(long_sum_of(logits.size(), weight));
}

double kl_divergence(std::span<const float> p, double p_log_sum, std::span<const float> q, double q_log_sum) {
  const auto p_shift = static_cast<float>(p_log_sum);
  const auto q_shift = static_cast<float>(q_log_sum);
  const double sum = long_sum_of(p.size(), [&](std::size_t i) SLIPWAY_INLINE {
    const Floats log_p = load_less(p, i, p_shift);
    const Floats probability = exponential_or_nan(log_p);
    return hn::IfThenZeroElse(hn::Eq(probability, hn::Zero(df)),
                              hn::Mul(probability, hn::Sub(log_p, load_less(q, i, q_shift))));
  });
  // Rounding the shifts to f32 would otherwise swamp a small divergence.
  const double divergence = sum - (p_log_sum - p_shift) + (q_log_sum - q_shift);
  return divergence < 0 ? 0 : divergence;
}

double softmax_weights(std::span<const float> logits, float temperature, std::span<float> out) {
  const float largest = largest_of(logits.data(), logits.size());
  return long_sum_of(logits.size(), [&](std::size_t i) SLIPWAY_INLINE {
    const Floats weight = exponential_or_nan(hn::Div(load_less(logits, i, largest), hn::Set(df, temperature)));
    store_within(weight, out.data(), i, out.size());
    return weight;
  });
}

std::size_t arg_max(std::span<const float> logits) {
  const Floats largest = hn::Set(df, largest_of(logits.data(), logits.size()));
  for (std::size_t i = 0; i < logits.size(); i += lanes) {
    const auto found = hn::FindFirstTrue(df, hn::Eq(load_or(NAN, logits.data(), i, logits.size()), largest));
    if (found >= 0) return i + found;
  }
  return 0;
}

std::size_t first_above(std::span<const float> values, float threshold) {
  for (std::size_t i = 0; i < values.size(); i += lanes) {
    const auto found =
        hn::FindFirstTrue(df, hn::Gt(load_or(NAN, values.data(), i, values.size()), hn::Set(df, threshold)));
    if (found >= 0) return i + found;
  }
  return values.size();
}

}  // namespace
}  // namespace slipway::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace slipway::kernels {

HWY_EXPORT(log_sum_exp);
HWY_EXPORT(kl_divergence);
HWY_EXPORT(softmax_weights);
HWY_EXPORT(arg_max);
HWY_EXPORT(first_above);

double log_sum_exp(std::span<const float> logits) { return HWY_DYNAMIC_DISPATCH(log_sum_exp)(logits); }

double kl_divergence(std::span<const float> p, double p_log_sum, std::span<const float> q, double q_log_sum) {
  return HWY_DYNAMIC_DISPATCH(kl_divergence)(p, p_log_sum, q, q_log_sum);
}

double softmax_weights(std::span<const float> logits, float temperature, std::span<float> out) {
  return HWY_DYNAMIC_DISPATCH(softmax_weights)(logits, temperature, out);
}

std::size_t arg_max(std::span<const float> logits) { return HWY_DYNAMIC_DISPATCH(arg_max)(logits); }

std::size_t first_above(std::span<const float> values, float threshold) {
  return HWY_DYNAMIC_DISPATCH(first_above)(values, threshold);
}

}  // namespace slipway::kernels
#endif
