#pragma once

#include <array>
#include <optional>
#include <span>
#include <string_view>

#include "measure/estimate.h"
#include "measure/passages.h"

namespace slipway {

/// The tokens that went one way through the artifact. Each token is in exactly one part.
struct ComparedPart {
  std::string_view name;
  std::size_t tokens = 0;
  std::optional<Estimate> mean_kl;
};

/// A figure is absent if no token was compared, or if a logit was not finite.
struct LogitComparison {
  std::size_t tokens = 0;
  std::size_t source_nonfinite_rows = 0;
  std::size_t artifact_nonfinite_rows = 0;

  std::optional<Estimate> mean_kl;  ///< KL(source || artifact) in nats.
  std::optional<Estimate> top1_agreement;
  std::optional<Estimate> source_perplexity;
  std::optional<Estimate> artifact_perplexity;

  /// Prefilled plain text, the decoded ends of all passages, and prefilled conversations.
  std::array<ComparedPart, 3> parts{{{"prefill"}, {"decode"}, {"chat"}}};
};

/// Runs the passages through both models. It holds a bounded number of activations and of rows of logits at a time,
/// and the result does not depend on the pool's size.
LogitComparison compare_logits(LogitsModel& source, LogitsModel& artifact, std::span<const ScoredPassage> passages,
                               std::size_t vocabulary_size, ThreadPool& pool);

}  // namespace slipway
