#include "kernels/elementwise.h"

#include <cmath>
#include <numbers>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/elementwise.cpp"
#include <hwy/foreach_target.h>

#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace slipway::kernels::HWY_NAMESPACE {
namespace {

HWY_INLINE Floats load(std::span<const float> values, std::size_t first) {
  return load_or(0, values.data(), first, values.size());
}

HWY_INLINE void store(Floats vector, std::span<float> values, std::size_t first) {
  store_within(vector, values.data(), first, values.size());
}

void normalize(std::span<const float> in, bool centered, float epsilon, std::span<const float> gain,
               std::span<const float> bias, std::span<float> out) {
  const std::size_t size = in.size();
  const auto count = static_cast<float>(size);
  const float mean = centered ? sum_of(size, [&](std::size_t i) SLIPWAY_INLINE { return load(in, i); }) / count : 0;
  const auto deviation = [&](std::size_t i)
                             HWY_ATTR { return hn::Sub(load_or(mean, in.data(), i, size), hn::Set(df, mean)); };
  const float squares = sum_of(size, [&](std::size_t i) SLIPWAY_INLINE { return hn::Mul(deviation(i), deviation(i)); });
  const Floats factor = hn::Set(df, 1 / std::sqrt(squares / count + epsilon));
  for (std::size_t i = 0; i < size; i += lanes) {
    store(hn::MulAdd(hn::Mul(deviation(i), factor), load(gain, i), bias.empty() ? hn::Zero(df) : load(bias, i)), out,
          i);
  }
}

void rotate(std::span<const float> angles, float* head) {
  const std::size_t pairs = angles.size() / 2;
  const std::span<float> firsts{head, pairs};
  const std::span<float> seconds{head + pairs, pairs};
  for (std::size_t i = 0; i < pairs; i += lanes) {
    const Floats cosine = load(angles.first(pairs), i);
    const Floats sine = load(angles.last(pairs), i);
    const Floats first = load(firsts, i);
    const Floats second = load(seconds, i);
    store(hn::NegMulAdd(second, sine, hn::Mul(first, cosine)), firsts, i);
    store(hn::MulAdd(first, sine, hn::Mul(second, cosine)), seconds, i);
  }
}

void add_bias(ConstMatrix in, std::span<const float> bias, bool accumulate, Matrix out) {
  for (std::size_t row = 0; row < out.rows; ++row) {
    for (std::size_t i = 0; i < out.columns; i += lanes) {
      Floats value = load(in.row(row), i);
      if (!bias.empty()) value = hn::Add(value, load(bias, i));
      if (accumulate) value = hn::Add(value, load(out.row(row), i));
      store(value, out.row(row), i);
    }
  }
}

void soft_cap(std::span<float> values, float cap) {
  const Floats one = hn::Set(df, 1);
  for (std::size_t i = 0; i < values.size(); i += lanes) {
    const Floats x = load(values, i);
    const Floats decay = exponential(hn::Mul(hn::Abs(x), hn::Set(df, -2 / cap)));
    const Floats capped = hn::Mul(hn::Div(hn::Sub(one, decay), hn::Add(one, decay)), hn::Set(df, cap));
    store(hn::IfThenElse(hn::IsNaN(x), x, hn::CopySignToAbs(capped, x)), values, i);
  }
}

/// Both activations are x * sigmoid(argument(x)).
template <typename Argument>
HWY_INLINE void activate(std::span<float> values, std::span<const float> factors, const Argument& argument) {
  for (std::size_t i = 0; i < values.size(); i += lanes) {
    const Floats x = load(values, i);
    // The cap keeps the quotient out of the subnormal range, which is slow.
    const Floats decay = exponential(hn::Min(hn::Neg(argument(x)), hn::Set(df, 50)));
    const Floats result = hn::Div(x, hn::Add(hn::Set(df, 1), decay));
    store(factors.empty() ? result : hn::Mul(result, load(factors, i)), values, i);
  }
}

void silu(std::span<float> values, std::span<const float> factors) {
  activate(values, factors, [](Floats x) SLIPWAY_INLINE { return x; });
}

// (1 + tanh(u)) / 2 is sigmoid(2u), here with u = sqrt(2 / pi) * (x + 0.044715 x^3).
void gelu_tanh(std::span<float> values, std::span<const float> factors) {
  activate(values, factors, [](Floats x) SLIPWAY_INLINE {
    constexpr float linear = 1.5957691216F;
    return hn::Mul(x, hn::MulAdd(hn::Mul(x, x), hn::Set(df, linear * 0.044715F), hn::Set(df, linear)));
  });
}

// x times the normal distribution function, whose tail is formula 7.1.26 of Abramowitz and Stegun.
void gelu(std::span<float> values, std::span<const float> factors) {
  const Floats one = hn::Set(df, 1);
  for (std::size_t i = 0; i < values.size(); i += lanes) {
    const Floats x = load(values, i);
    // The cap keeps the tail out of the subnormal range.
    const Floats z = hn::Min(hn::Mul(hn::Abs(x), hn::Set(df, std::numbers::sqrt2_v<float> / 2)), hn::Set(df, 7));
    const Floats t = hn::Div(one, hn::MulAdd(z, hn::Set(df, 0.3275911F), one));
    Floats series = hn::Set(df, 1.061405429F / 2);
    SLIPWAY_UNROLL for (const float term : {-1.453152027F, 1.421413741F, -0.284496736F, 0.254829592F}) {
      series = hn::MulAdd(series, t, hn::Set(df, term / 2));
    }
    const Floats tail = hn::Mul(hn::Mul(series, t), exponential(hn::Neg(hn::Mul(z, z))));
    const Floats result = hn::Mul(x, hn::IfThenElse(hn::Lt(x, hn::Zero(df)), tail, hn::Sub(one, tail)));
    store(factors.empty() ? result : hn::Mul(result, load(factors, i)), values, i);
  }
}

}  // namespace
}  // namespace slipway::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace slipway::kernels {

HWY_EXPORT(normalize);
HWY_EXPORT(rotate);
HWY_EXPORT(add_bias);
HWY_EXPORT(soft_cap);
HWY_EXPORT(silu);
HWY_EXPORT(gelu);
HWY_EXPORT(gelu_tanh);

void normalize(std::span<const float> in, bool centered, float epsilon, std::span<const float> gain,
               std::span<const float> bias, std::span<float> out) {
  HWY_DYNAMIC_DISPATCH(normalize)(in, centered, epsilon, gain, bias, out);
}

void rotate(std::span<const float> angles, float* head) { HWY_DYNAMIC_DISPATCH(rotate)(angles, head); }

void add_bias(ConstMatrix in, std::span<const float> bias, bool accumulate, Matrix out) {
  HWY_DYNAMIC_DISPATCH(add_bias)(in, bias, accumulate, out);
}

void soft_cap(std::span<float> values, float cap) { HWY_DYNAMIC_DISPATCH(soft_cap)(values, cap); }

void silu(std::span<float> values, std::span<const float> factors) { HWY_DYNAMIC_DISPATCH(silu)(values, factors); }

void gelu(std::span<float> values, std::span<const float> factors) { HWY_DYNAMIC_DISPATCH(gelu)(values, factors); }

void gelu_tanh(std::span<float> values, std::span<const float> factors) {
  HWY_DYNAMIC_DISPATCH(gelu_tanh)(values, factors);
}

}  // namespace slipway::kernels
#endif
