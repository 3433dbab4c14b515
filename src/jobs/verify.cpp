#include "jobs/verify.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/progress.h"
#include "jobs/verify_tensors.h"
#include "measure/sample_text.h"
#include "measure/text_comparison.h"
#include "model/config.h"
#include "text/tokenizer.h"

namespace slipway {
namespace {

/// A part's mean is noisier than the whole's and on other text, so it gets more room, and only counts from this size.
constexpr double part_allowance = 3;
constexpr std::size_t min_part_tokens = 32;

/// The narrowest type decides: a quantized file keeps some matrices wider, and its name is that of the others.
double default_max_kl(const Model& artifact) {
  double bits = 32;
  for (const auto& [role, parameters] : artifact.parameters) {
    const DTypeInfo& type = info(parameters.weight.dtype());
    bits = std::min(bits, 8.0 * static_cast<double>(type.block_bytes) / static_cast<double>(type.block_values));
  }
  if (bits >= 16) return 0.002;
  if (bits >= 8) return 0.02;
  return bits >= 5 ? 0.1 : 0.5;
}

std::vector<ScoredPassage> choose_passages(Corpus corpus, const ModelSpec& source, const ModelSpec& artifact,
                                           const VerifyOptions& options) {
  // Perplexity on a user's text is of that text alone.
  if (options.text) corpus.conversations.clear();
  const std::size_t wanted = options.tokens.value_or(default_verified_tokens);
  std::vector<ScoredPassage> passages =
      cut_passages(corpus, wanted, std::min(source.context_length, artifact.context_length));

  const std::string origin = options.text ? options.text->string() : "the built-in text";
  require_vocabulary(passages, source.vocabulary_size, origin);
  std::size_t tokens = 0;
  for (const ScoredPassage& scored : passages) tokens += scored.passage.tokens.size();
  if (tokens == 0) throw Error{Kind::bad_input, "{}: there is nothing to predict; give at least two tokens", origin};
  if (tokens < wanted) log_info("Comparing {} tokens, which is all of {}", format_count(tokens), origin);
  return passages;
}

/// Why the figures fail, or nothing.
std::string judge(const LogitComparison& logits, double max_kl) {
  if (!logits.mean_kl) {
    const bool is_source = logits.source_nonfinite_rows > 0;
    return fmt::format("the {}'s logits are NaN or infinite at {} of {} tokens", is_source ? "source" : "artifact",
                       format_count(is_source ? logits.source_nonfinite_rows : logits.artifact_nonfinite_rows),
                       format_count(logits.tokens));
  }
  if (logits.mean_kl->value > max_kl) {
    return fmt::format("mean KL divergence is {:.3g}, above the limit of {}", logits.mean_kl->value, max_kl);
  }
  for (const ComparedPart& part : logits.parts) {
    if (part.tokens >= min_part_tokens && part.mean_kl->value > part_allowance * max_kl) {
      return fmt::format("mean KL divergence of the {} tokens is {:.3g}, more than {} times the limit of {}", part.name,
                         part.mean_kl->value, part_allowance, max_kl);
    }
  }
  return {};
}

/// Holds no path, since it goes into the receipt.
std::optional<std::string> why_not_runnable(const Checkpoint& source) {
  if (!source.config) return "the source has no config.json";
  std::optional<std::string> reason;
  try {
    read_config(*source.config);
    reason = "the source's tensors are not those of its architecture's language model";
    bind_model(source);
    reason = source.files.contains("tokenizer.json") ? "the source's tokenizer is not supported"
                                                     : "the source has no tokenizer.json";
    Tokenizer::load(source);
    return std::nullopt;
  } catch (const Error& error) {
    if (error.kind() != Kind::bad_input) throw;
    return reason.value_or(error.what());
  }
}

Verification verify_tensors(const Checkpoint& source, const Checkpoint& artifact, const VerifyOptions& options,
                            const std::string& why_no_logits) {
  ThreadPool pool{options.threads};
  const TensorCheck check = check_tensors(source, artifact, pool);
  return {.passed = check.failure.empty(),
          .failure = check.failure,
          .why_no_logits = why_no_logits,
          .tensors = check.compared};
}

Verification verify_logits(const Checkpoint& source, const Checkpoint& artifact, const VerifyOptions& options) {
  const std::vector<std::string> sections =
      options.text ? std::vector{read_sample_text(*options.text, options.tokens.value_or(default_verified_tokens))}
                   : built_in_sections();
  Model source_model = bind_model(source);
  Model artifact_model = bind_model(artifact);
  Verification result{.max_kl = options.max_kl.value_or(default_max_kl(artifact_model))};

  const std::size_t vocabulary_size = source_model.spec.vocabulary_size;
  if (artifact_model.spec.vocabulary_size != vocabulary_size) {
    result.failure = fmt::format("the artifact's vocabulary has {} tokens, but the source's has {}",
                                 format_count(artifact_model.spec.vocabulary_size), format_count(vocabulary_size));
    return result;
  }
  auto corpus = read_alike(source, artifact, sections);
  if (!corpus) {
    result.failure = corpus.error();
    return result;
  }

  const auto passages = choose_passages(std::move(*corpus), source_model.spec, artifact_model.spec, options);
  ThreadPool pool{options.threads};
  result.logits = compare_logits(*reference_logits(std::move(source_model), pool),
                                 *served_logits(std::move(artifact_model), pool), passages, vocabulary_size, pool);
  result.failure = judge(result.logits, *result.max_kl);
  result.passed = result.failure.empty();
  return result;
}

}  // namespace

void check_options(const VerifyOptions& options) {
  if (options.max_kl && (!std::isfinite(*options.max_kl) || *options.max_kl < 0)) {
    throw Error{Kind::bad_input, "--max-kl must be a number from 0 up, not {}", *options.max_kl};
  }
}

void check_options(const Checkpoint& source, const VerifyOptions& options) {
  if (!options.max_kl && !options.text) return;
  if (const auto reason = why_not_runnable(source)) {
    throw Error{Kind::bad_input, "{}: {} needs logits, but {}; leave it out to compare the tensors exactly",
                source.origin, options.text ? "--text" : "--max-kl", *reason};
  }
}

Verification verify(const Checkpoint& source, const Checkpoint& artifact, const VerifyOptions& options) {
  check_options(options);
  // GGUF keeps other tensors in other types, so only its logits can vouch for it.
  const auto reason = artifact.format == "gguf" ? std::nullopt : why_not_runnable(source);
  if (!reason) return verify_logits(source, artifact, options);
  check_options(source, options);
  return verify_tensors(source, artifact, options, *reason);
}

}  // namespace slipway
