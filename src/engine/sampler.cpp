#include "engine/sampler.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_set>

#include "base/error.h"
#include "kernels/codecs.h"
#include "kernels/softmax.h"

namespace slipway {
namespace {

/// SplitMix64's output function.
std::uint64_t scramble(std::uint64_t bits) {
  bits += 0x9E3779B97F4A7C15;
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
  return bits ^ (bits >> 31);
}

double uniform(std::uint64_t seed, std::size_t candidate, std::size_t step) {
  return static_cast<double>(scramble(scramble(scramble(seed) + candidate) + step) >> 11) * 0x1p-53;
}

auto descending(std::span<const float> values) {
  return [values](Token a, Token b) { return values[a] > values[b] || (values[a] == values[b] && a < b); };
}

std::span<const float> adjust(std::span<const float> logits, const SamplingOptions& options,
                              std::span<const Token> generated) {
  const bool penalized = options.presence_penalty != 0 || options.frequency_penalty != 0;
  if (!penalized && options.logit_bias.empty()) return logits;
  thread_local std::vector<float> adjusted;
  adjusted.assign(logits.begin(), logits.end());
  for (const auto& [token, bias] : options.logit_bias) adjusted[token] += bias;
  std::unordered_set<Token> seen;
  for (const Token token : penalized ? generated : std::span<const Token>{}) {
    adjusted[token] -= options.frequency_penalty + (seen.insert(token).second ? options.presence_penalty : 0);
  }
  return adjusted;
}

/// The tokens that top_p and min_p might leave, likeliest first.
std::vector<Token> contenders(std::span<const float> logits, std::span<const float> weights, double total,
                              const SamplingOptions& options) {
  // All tokens below this weigh less together than what top_p cuts, so they need no sorting.
  const double negligible = std::min(1.0, (1.0 - options.top_p) * total / static_cast<double>(weights.size()));
  const double floor = std::max<double>(negligible, options.min_p);
  std::vector<Token> tokens;
  for (std::size_t token = 0; token < weights.size(); ++token) {
    if (weights[token] >= floor) tokens.push_back(static_cast<Token>(token));
  }
  std::ranges::sort(tokens, descending(logits));
  return tokens;
}

std::vector<float> values_at(std::span<const float> values, std::span<const Token> tokens) {
  std::vector<float> picked(tokens.size());
  std::ranges::transform(tokens, picked.begin(), [&](Token token) { return values[token]; });
  return picked;
}

/// The index at which the running sum of `weights` passes `target`.
std::size_t locate(std::span<const float> weights, double target) {
  std::size_t last_possible = 0;
  for (std::size_t i = 0; i < weights.size() && target >= 0; ++i) {
    if (weights[i] > 0) last_possible = i;
    target -= weights[i];
  }
  return last_possible;
}

/// Draws among those of the descending `weights` that top_p, as a share of `total`, and min_p leave.
std::size_t draw_from_head(std::span<const float> weights, double total, const SamplingOptions& options, double draw) {
  std::size_t kept = 1;
  double mass = weights[0];
  while (kept < weights.size() && mass < options.top_p * total && weights[kept] >= options.min_p)
    mass += weights[kept++];
  return locate(weights.first(kept), draw * mass);
}

}  // namespace

Token sample(std::span<const float> logits, const SamplingOptions& options, std::size_t candidate,
             std::span<const Token> generated) {
  if (!std::isfinite(kernels::max_magnitude(logits))) {
    throw Error{Kind::environment, "the model's logits hold NaN or infinity; its weights are probably damaged"};
  }
  logits = adjust(logits, options, generated);
  if (options.temperature == 0 || options.top_k == 1) return static_cast<Token>(kernels::arg_max(logits));

  const double draw = uniform(options.seed, candidate, generated.size());
  if (options.top_k > 0) {
    const std::vector<Token> tokens = highest(logits, options.top_k);
    std::vector<float> weights(tokens.size());
    kernels::softmax_weights(values_at(logits, tokens), options.temperature, weights);
    return tokens[draw_from_head(weights, std::accumulate(weights.begin(), weights.end(), 0.0), options, draw)];
  }
  thread_local std::vector<float> weights;
  weights.resize(logits.size());
  const double total = kernels::softmax_weights(logits, options.temperature, weights);
  if (options.top_p >= 1 && options.min_p == 0) return static_cast<Token>(locate(weights, draw * total));
  const std::vector<Token> tokens = contenders(logits, weights, total, options);
  return tokens[draw_from_head(values_at(weights, tokens), total, options, draw)];
}

std::vector<Token> highest(std::span<const float> values, std::size_t count) {
  std::vector<Token> heap;  // The lowest of those kept is on top.
  if (count == 0) return heap;
  const auto order = descending(values);
  for (std::size_t index = 0; index < values.size(); ++index) {
    if (heap.size() == count) {
      index += kernels::first_above(values.subspan(index), values[heap.front()]);
      if (index == values.size()) break;
      std::ranges::pop_heap(heap, order);
      heap.pop_back();
    }
    heap.push_back(static_cast<Token>(index));
    std::ranges::push_heap(heap, order);
  }
  std::ranges::sort_heap(heap, order);
  return heap;
}

}  // namespace slipway
