#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "measure/estimate.h"
#include "measure/passages.h"

namespace slipway {

/// The negative log-likelihood of each token's target, in nats and in the passages' order. It holds a bounded number of
/// activations and of rows of logits at a time, and the result does not depend on the pool's size.
std::vector<double> token_losses(LogitsModel& model, std::span<const ScoredPassage> passages,
                                 std::size_t vocabulary_size, ThreadPool& pool, const std::string& progress_label);

/// A perplexity, or the ratio of two.
struct Perplexity {
  double value = 0;
  std::optional<Interval> interval;  ///< 95%. Absent if there are too few tokens to tell.
};

/// `losses` is not empty.
Perplexity perplexity_of(std::span<const double> losses);

/// The first perplexity over the second, from losses on the same tokens. Pairing them cancels how hard each token is,
/// so the interval is far narrower than the two perplexities' own would suggest.
Perplexity perplexity_ratio(std::span<const double> losses, std::span<const double> baseline);

}  // namespace slipway
