#include "measure/perplexity.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "base/interrupt.h"
#include "base/progress.h"
#include "kernels/softmax.h"

namespace slipway {

std::vector<double> token_losses(LogitsModel& model, std::span<const ScoredPassage> passages,
                                 std::size_t vocabulary_size, ThreadPool& pool, const std::string& progress_label) {
  std::vector<Token> targets;
  for (const ScoredPassage& scored : passages) {
    for (std::size_t i = 0; i < scored.passage.tokens.size(); ++i) targets.push_back(scored.target(i));
  }
  std::vector<double> losses(targets.size());
  std::vector<float> logits;
  // Each token goes through the layers, and then the head.
  Progress progress{progress_label, 2 * targets.size(), Progress::Unit::share};

  for (std::size_t done = 0; const Round& round : in_rounds(passages)) {
    model.start(round.passages);
    progress.advance(round.tokens);
    for (const std::size_t end = done + round.tokens; done < end;) {
      throw_if_interrupted();
      const std::size_t count = std::min(logit_rows_at_once(vocabulary_size), end - done);
      logits.resize(count * vocabulary_size);
      model.next(logits);
      pool.for_each(count, [&](std::size_t i) {
        const std::span row = std::span{logits}.subspan(i * vocabulary_size, vocabulary_size);
        losses[done + i] = kernels::log_sum_exp(row) - row[targets[done + i]];
      });
      done += count;
      progress.advance(count);
    }
  }
  return losses;
}

Perplexity perplexity_of(std::span<const double> losses) {
  const auto exponentiate = [](const Interval& loss) { return Interval{std::exp(loss.low), std::exp(loss.high)}; };
  return {std::exp(estimate_mean(losses, correlated_tokens).value().value),
          mean_interval(losses, correlated_tokens).transform(exponentiate)};
}

Perplexity perplexity_ratio(std::span<const double> losses, std::span<const double> baseline) {
  if (losses.size() != baseline.size()) throw std::logic_error{"losses on different tokens were paired"};
  std::vector<double> excess(losses.size());
  std::ranges::transform(losses, baseline, excess.begin(), std::minus{});
  return perplexity_of(excess);
}

}  // namespace slipway
