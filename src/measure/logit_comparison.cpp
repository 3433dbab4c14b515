#include "measure/logit_comparison.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/interrupt.h"
#include "base/progress.h"
#include "kernels/softmax.h"

namespace slipway {
namespace {

/// Indexes LogitComparison::parts.
enum class Part { prefill, decode, chat };

struct Row {
  Token target = 0;
  Part part = Part::prefill;
  double kl = 0;
  double agrees = 0;
  double source_loss = 0;
  double artifact_loss = 0;
};

std::vector<Row> unscored_rows(std::span<const ScoredPassage> passages) {
  std::vector<Row> rows;
  for (const ScoredPassage& scored : passages) {
    const std::size_t size = scored.passage.tokens.size();
    const Part prefilled = scored.is_chat ? Part::chat : Part::prefill;
    for (std::size_t i = 0; i < size; ++i) {
      rows.push_back({scored.target(i), i + scored.passage.decoded_tokens < size ? prefilled : Part::decode});
    }
  }
  return rows;
}

void score(Row& row, std::span<const float> source, std::span<const float> artifact) {
  const double source_sum = kernels::log_sum_exp(source);
  const double artifact_sum = kernels::log_sum_exp(artifact);
  row.source_loss = source_sum - source[row.target];
  row.artifact_loss = artifact_sum - artifact[row.target];
  if (!std::isfinite(row.source_loss + row.artifact_loss)) return;
  row.kl = kernels::kl_divergence(source, source_sum, artifact, artifact_sum);
  if (row.kl < 0) row.kl = 0;  // Only rounding makes it negative.
  row.agrees = kernels::arg_max(source) == kernels::arg_max(artifact) ? 1 : 0;
}

std::vector<double> series(std::span<const Row> rows, double Row::* figure, std::optional<Part> part = {}) {
  std::vector<double> values;
  for (const Row& row : rows) {
    if (row.part == part.value_or(row.part)) values.push_back(row.*figure);
  }
  return values;
}

LogitComparison summarize(std::span<const Row> rows) {
  LogitComparison result{.tokens = rows.size()};
  for (const Row& row : rows) {
    ++result.parts[static_cast<std::size_t>(row.part)].tokens;
    if (!std::isfinite(row.source_loss)) ++result.source_nonfinite_rows;
    if (!std::isfinite(row.artifact_loss) || !std::isfinite(row.kl)) ++result.artifact_nonfinite_rows;
  }
  const auto mean = [&](double Row::* figure, std::optional<Part> part = {}) {
    return estimate_mean(series(rows, figure, part), correlated_tokens);
  };
  if (result.source_nonfinite_rows == 0) result.source_perplexity = mean(&Row::source_loss).transform(exponential);
  if (result.artifact_nonfinite_rows == 0)
    result.artifact_perplexity = mean(&Row::artifact_loss).transform(exponential);
  if (!result.source_perplexity || !result.artifact_perplexity) return result;
  result.mean_kl = mean(&Row::kl);
  result.top1_agreement = mean(&Row::agrees);
  for (std::size_t i = 0; i < result.parts.size(); ++i) result.parts[i].mean_kl = mean(&Row::kl, static_cast<Part>(i));
  return result;
}

}  // namespace

LogitComparison compare_logits(LogitsModel& source, LogitsModel& artifact, std::span<const ScoredPassage> passages,
                               std::size_t vocabulary_size, ThreadPool& pool) {
  std::vector<Row> rows = unscored_rows(passages);
  const std::size_t held_rows = logit_rows_at_once(vocabulary_size);
  std::vector<float> source_logits;
  std::vector<float> artifact_logits;
  // Each token goes through the source, the artifact and the comparison.
  Progress progress{"Verifying", 3 * rows.size(), Progress::Unit::share};

  for (std::size_t done = 0; const Round& round : in_rounds(passages)) {
    for (LogitsModel* model : {&source, &artifact}) {
      model->start(round.passages);
      progress.advance(round.tokens);
    }

    for (const std::size_t end = done + round.tokens; done < end;) {
      throw_if_interrupted();
      const std::size_t count = std::min(held_rows, end - done);
      source_logits.resize(count * vocabulary_size);
      artifact_logits.resize(count * vocabulary_size);
      source.next(source_logits);
      artifact.next(artifact_logits);
      pool.for_each(count, [&](std::size_t i) {
        score(rows[done + i], std::span{source_logits}.subspan(i * vocabulary_size, vocabulary_size),
              std::span{artifact_logits}.subspan(i * vocabulary_size, vocabulary_size));
      });
      done += count;
      progress.advance(count);
    }
  }
  return summarize(rows);
}

}  // namespace slipway
