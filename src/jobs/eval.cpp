#include "jobs/eval.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "base/error_context.h"
#include "base/progress.h"
#include "base/quoting.h"
#include "convert/run.h"
#include "measure/sample_text.h"
#include "text/tokenizer.h"

namespace slipway {
namespace {

bool same_tokens(const ScoredPassage& first, const ScoredPassage& second) {
  return first.passage.tokens == second.passage.tokens && first.following == second.following;
}

/// Holds every model to the tokens of the first that it scored, since perplexities on other tokens do not compare.
class Scorer {
 public:
  explicit Scorer(const EvalOptions& options)
      : wanted_tokens_{options.tokens},
        text_name_{options.text ? options.text->string() : "the built-in text"},
        sections_{options.text ? std::vector{read_sample_text(*options.text, options.tokens)} : built_in_sections()},
        pool_{options.threads} {
    if (sections_.front().empty()) throw nothing_to_predict();
  }

  /// The loss of each token, all finite. `name` is needed because a merged adapter's origin is its base.
  std::vector<double> score(const Checkpoint& checkpoint, const std::string& name) {
    Model model = bind_model(checkpoint);
    const ModelSpec spec = model.spec;
    const Tokenizer tokenizer = Tokenizer::load(checkpoint);
    std::vector<ScoredPassage> passages = within(checkpoint.origin, [&] { return read_passages(tokenizer, spec); });
    std::vector<double> losses = token_losses(*reference_logits(std::move(model), pool_), passages,
                                              spec.vocabulary_size, pool_, "Scoring " + one_line(name));
    if (!std::isfinite(perplexity_of(losses).value)) {
      throw Error{Kind::check_failed,
                  "{}: its perplexity is NaN or infinite; `slipway inspect --stats` finds such weights", name};
    }
    if (passages_.empty() && losses.size() == wanted_tokens_) {
      log_info("Using the first {} tokens of {}; --tokens sets how many", format_count(losses.size()), text_name_);
    }
    passages_ = std::move(passages);
    return losses;
  }

 private:
  Error nothing_to_predict() const {
    return Error{Kind::bad_input, "{}: there is nothing to predict; give at least two tokens", text_name_};
  }

  std::vector<ScoredPassage> read_passages(const Tokenizer& tokenizer, const ModelSpec& spec) const {
    Corpus corpus{.prefix = prompt_prefix(tokenizer)};
    for (const std::string& section : sections_) corpus.sections.push_back(tokenizer.encode(section));
    std::vector<ScoredPassage> passages = cut_passages(corpus, wanted_tokens_, spec.context_length);
    if (passages.empty()) throw nothing_to_predict();
    require_vocabulary(passages, spec.vocabulary_size, text_name_);
    if (!passages_.empty() && !std::ranges::equal(passages, passages_, same_tokens)) {
      throw Error{
          Kind::bad_input,
          "its tokenizer or context length is not that of the later checkpoints; evaluate it alone, with --step"};
    }
    return passages;
  }

  std::size_t wanted_tokens_;
  std::string text_name_;
  std::vector<std::string> sections_;
  std::vector<ScoredPassage> passages_;
  ThreadPool pool_;
};

struct Candidate {
  EvalResult result;
  std::vector<double> losses;  ///< Empty if it could not be scored.
};

Candidate score_checkpoint(const RunCheckpoint& checkpoint, const std::string& source, const SourceOptions& options,
                           Scorer& scorer) {
  Candidate candidate{{checkpoint.path, checkpoint.step}};
  if (!checkpoint.complete) {
    candidate.result.reason = format_list(checkpoint.problems);
    return candidate;
  }
  try {
    candidate.losses = scorer.score(open_source(source, options), checkpoint.path);
  } catch (const Error& error) {
    if (!std::ranges::contains(std::array{Kind::bad_input, Kind::not_found, Kind::check_failed}, error.kind())) throw;
    candidate.result.reason = error.what();
  }
  return candidate;
}

/// Of equals, the earlier in `candidates` comes first.
Evaluation rank(std::vector<Candidate> candidates) {
  for (auto& [result, losses] : candidates) {
    if (!losses.empty()) result.perplexity = perplexity_of(losses);
  }
  std::ranges::stable_sort(candidates, {}, [](const Candidate& candidate) {
    return candidate.losses.empty() ? std::numeric_limits<double>::infinity() : candidate.result.perplexity->value;
  });
  const std::vector<double>& best = candidates.front().losses;
  Evaluation evaluation{.tokens = best.size()};
  for (auto& [result, losses] : candidates) {
    if (!losses.empty() && &losses != &best) result.ratio_to_best = perplexity_ratio(losses, best);
    evaluation.results.push_back(std::move(result));
  }
  return evaluation;
}

}  // namespace

std::optional<bool> EvalResult::worse_than_best() const {
  if (!ratio_to_best || !ratio_to_best->interval) return std::nullopt;
  return ratio_to_best->interval->low > 1;
}

Evaluation evaluate(const std::string& source, const EvalOptions& options) {
  Scorer scorer{options};
  const bool of_adapters =
      options.source.lora && !is_run(find_source(source)) && is_run(find_source(*options.source.lora));
  const SourcePlace ranked = find_source(of_adapters ? *options.source.lora : source);
  const std::vector<RunCheckpoint> run = list_run(ranked);
  if (run.empty() || options.source.step) {
    const Checkpoint model = open_source(source, options.source);
    EvalResult result{source};
    if (!run.empty()) {
      const SourcePlace chosen =
          choose_checkpoint(ranked, {options.source.step, options.source.master_weights && !of_adapters});
      result = {chosen.address(), step_of(chosen.folder->name())};
    }
    return rank({{result, scorer.score(model, result.source)}});
  }

  // The latest goes first, so that its tokenizer is the one that the others are held to.
  std::vector<Candidate> candidates(run.size());
  for (std::size_t i = run.size(); i-- > 0;) {
    SourceOptions each = options.source;
    if (of_adapters) each.lora = run[i].path;
    candidates[i] = score_checkpoint(run[i], of_adapters ? source : run[i].path, each, scorer);
  }
  Evaluation evaluation = rank(std::move(candidates));
  if (evaluation.tokens == 0) {
    const EvalResult& latest = evaluation.results.back();
    throw Error{Kind::bad_input, "{}: no checkpoint can be scored. Step {}: {}", source, *latest.step, latest.reason};
  }
  return evaluation;
}

}  // namespace slipway
