#pragma once

#include <span>

#include "kernels/matrix_view.h"

/// The steps between a forward pass's products. An empty `bias` means none.
namespace slipway::kernels {

/// Layer norm if `centered`, and otherwise RMS norm. `in` and `out` may be the same.
void normalize(std::span<const float> in, bool centered, float epsilon, std::span<const float> gain,
               std::span<const float> bias, std::span<float> out);

/// Turns each pair (head[i], head[i + n]) by an angle, for n cosines followed by n sines in `angles`.
void rotate(std::span<const float> angles, float* head);

/// out = in + bias, or with `accumulate` out += in + bias. `in` and `out` may be the same.
void add_bias(ConstMatrix in, std::span<const float> bias, bool accumulate, Matrix out);

/// values = cap * tanh(values / cap)
void soft_cap(std::span<float> values, float cap);

/// values = activation(values), times `factors` unless that is empty.
void silu(std::span<float> values, std::span<const float> factors);
void gelu(std::span<float> values, std::span<const float> factors);
void gelu_tanh(std::span<float> values, std::span<const float> factors);

}  // namespace slipway::kernels
