#include "jobs/verify.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/progress.h"
#include "jobs/verify_artifact.h"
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

double default_max_kl(double weight_bits) {
  if (weight_bits >= 16) return 0.002;
  if (weight_bits >= 8) return 0.02;
  return weight_bits > 5 ? 0.1 : 0.5;
}

/// The source reads a passage whole, so with the rotation for its whole length. A cache that was filled before the
/// switch would differ from that by design, so the prefill of a passage that reaches the switch must reach it too.
void prefill_past_switch(Passage& passage, std::size_t switch_tokens) {
  const std::size_t size = passage.tokens.size();
  if (size >= switch_tokens) passage.decoded_tokens = std::min(passage.decoded_tokens, size - switch_tokens);
}

std::vector<ScoredPassage> choose_passages(Corpus corpus, const ModelSpec& source, std::size_t artifact_context,
                                           const VerifyOptions& options) {
  // Perplexity on a user's text is of that text alone.
  if (options.text) corpus.conversations.clear();
  const std::size_t wanted = options.tokens.value_or(default_verified_tokens);
  std::vector<ScoredPassage> passages = cut_passages(corpus, wanted, std::min(source.context_length, artifact_context));
  for (ScoredPassage& scored : passages) prefill_past_switch(scored.passage, rotation_switch_tokens(source));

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
    reason = has_tokenizer(source.files) ? "the source's tokenizer is not supported"
                                         : "the source has no tokenizer.json or other tokenizer files";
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
          .tensors = check.compared,
          .quantized_tensors = check.quantized};
}

Verification verify_logits(const Checkpoint& source, const Checkpoint& artifact, const VerifyOptions& options) {
  const std::vector<std::string> sections =
      options.text ? std::vector{read_sample_text(*options.text, options.tokens.value_or(default_verified_tokens))}
                   : built_in_sections();
  Model source_model = bind_model(source);
  const RunnableArtifact runnable = runnable_artifact(artifact, source_model.spec);
  Verification result{.failure = runnable.failure,
                      .max_kl = options.max_kl.value_or(default_max_kl(runnable.weight_bits))};
  if (!result.failure.empty()) return result;

  const std::size_t vocabulary_size = source_model.spec.vocabulary_size;
  if (runnable.vocabulary_size != vocabulary_size) {
    result.failure = fmt::format("the artifact's vocabulary has {} tokens, but the source's has {}",
                                 format_count(runnable.vocabulary_size), format_count(vocabulary_size));
    return result;
  }
  auto corpus = read_alike(source, runnable.text_files, sections);
  if (!corpus) {
    result.failure = corpus.error();
    return result;
  }

  const auto passages = choose_passages(std::move(*corpus), source_model.spec, runnable.context_length, options);
  ThreadPool pool{options.threads};
  const auto own_reference = options.reference ? nullptr : reference_logits(std::move(source_model), pool);
  LogitsModel& reference = options.reference ? *options.reference : *own_reference;
  result.logits = compare_logits(reference, *runnable.load(pool), passages, vocabulary_size, pool);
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
  // These keep other tensors in other types, so only their logits can vouch for them.
  const bool needs_logits = artifact.format == "gguf" || artifact.format == "onnx";
  const auto reason = needs_logits ? std::nullopt : why_not_runnable(source);
  if (!reason) return verify_logits(source, artifact, options);
  check_options(source, options);
  return verify_tensors(source, artifact, options, *reason);
}

}  // namespace slipway
