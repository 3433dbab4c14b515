#pragma once

#include <span>

/// Sums over a row of logits, which is not empty. The results are NaN if a logit is NaN or positive infinity.
namespace slipway::kernels {

/// A logit less this is its log-probability.
double log_sum_exp(std::span<const float> logits);

/// KL(softmax(p) || softmax(q)) in nats, given each row's log_sum_exp.
double kl_divergence(std::span<const float> p, double p_log_sum, std::span<const float> q, double q_log_sum);

/// out = exp((logits - largest) / temperature), so the likeliest token has weight 1. Returns the sum.
double softmax_weights(std::span<const float> logits, float temperature, std::span<float> out);

/// The first index of the largest value.
std::size_t arg_max(std::span<const float> logits);

/// The index of the first value that is more than `threshold`, or the size if there is none.
std::size_t first_above(std::span<const float> values, float threshold);

}  // namespace slipway::kernels
