#include "jobs/choose_type.h"

#include <algorithm>
#include <memory>
#include <ranges>
#include <utility>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/progress.h"
#include "convert/plan_weights.h"
#include "engine/logits_model.h"
#include "formats/gguf/reader.h"
#include "formats/planned_bytes.h"

namespace slipway {
namespace {

using Verdict = TypeCandidate::Verdict;

/// Of two that give the same size, the earlier is preferred.
constexpr const char* candidate_types[] = {"f32", "f16", "bf16", "q8_0", "q6_k", "q5_k_m", "q4_k_m", "q4_0"};

/// The engine's own rounding gives KL divergences of about a tenth of this, so smaller ones tell no types apart.
constexpr double negligible_kl = 1e-7;

WeightsPlan plan_candidate(const Checkpoint& source, const Target& target) {
  return plan_as_gguf(source, target, fmt::format("{} as {}", source.origin, target_name(target)));
}

double stored_bits_per_value(const FilePlan& file) {
  std::uint64_t bytes = 0;
  std::uint64_t values = 0;
  for (const PlacedTensor& placed : file.tensors) {
    bytes += placed.tensor.bytes();
    values += placed.tensor.values();
  }
  return 8 * static_cast<double>(bytes) / static_cast<double>(values);
}

bool copies_most_blocks(const WeightsPlan& plan) {
  std::size_t copied = 0;
  std::size_t rounded = 0;
  for (const TensorRecord& record : plan.tensors) {
    if (record.dtype && info(*record.dtype).block_values > 1) ++(record.error ? rounded : copied);
  }
  return copied > rounded;
}

std::vector<TypeCandidate> size_candidates(const Checkpoint& source, Target target, const TypeLimits& limits) {
  std::vector<TypeCandidate> candidates;
  for (const char* type : candidate_types) {
    throw_if_interrupted();
    target.type = type;
    const WeightsPlan plan = plan_candidate(source, target);
    const FilePlan& file = plan.files.back().content;
    candidates.push_back({target, file.size, plan.bits_per_weight.value_or(stored_bits_per_value(file)),
                          file.size > limits.max_bytes.value_or(file.size) ? Verdict::too_large : Verdict::not_needed});
    candidates.back().copies_blocks = copies_most_blocks(plan);
  }
  std::ranges::stable_sort(candidates, {}, &TypeCandidate::bytes);
  return candidates;
}

/// Verifies candidates against one run of the source.
class CandidateMeter {
 public:
  CandidateMeter(const Checkpoint& source, std::optional<double> max_kl, std::size_t threads)
      : source_{source},
        pool_{threads},
        reference_{reference_logits(bind_model(source), pool_)},
        options_{.max_kl = max_kl, .threads = threads, .reference = reference_.get()} {}

  /// The mean KL divergence. If there is none, the candidate has failed.
  std::optional<double> measure(TypeCandidate& candidate) {
    log_info("Measuring {}, {}", target_name(candidate.target), format_bytes(candidate.bytes));
    try {
      auto [name, file] = std::move(plan_candidate(source_, candidate.target).files.back());
      candidate.verification = verify(source_, read_gguf(planned_bytes(std::move(name), std::move(file))), options_);
      any_verified_ = true;
      if (const auto& kl = candidate.verification->logits.mean_kl) return kl->value;
    } catch (const Error& error) {
      if (error.kind() != Kind::bad_input) throw;
      // A weight beyond f16's range rules out one type, not the others.
      log_info("  {}", error.what());
      refusal_ = error;
    }
    candidate.verdict = Verdict::failed;
    return std::nullopt;
  }

  /// What every type refused is a fault of the source.
  void require_usable_source() const {
    if (refusal_ && !any_verified_) throw Error{*refusal_};
  }

 private:
  const Checkpoint& source_;
  ThreadPool pool_;
  std::unique_ptr<LogitsModel> reference_;
  VerifyOptions options_;
  bool any_verified_ = false;
  std::optional<Error> refusal_;
};

void choose_smallest(std::span<TypeCandidate> candidates, CandidateMeter& meter) {
  for (TypeCandidate& candidate : candidates) {
    if (!meter.measure(candidate)) continue;
    candidate.verdict = candidate.verification->passed ? Verdict::chosen : Verdict::too_lossy;
    if (candidate.verdict == Verdict::chosen) return;
  }
}

double loss_of(const TypeCandidate& measured) {
  return std::max(measured.verification->logits.mean_kl->value, negligible_kl);
}

/// Goes down from the largest. Once a size has lost to a larger one, those below it are taken to lose as well, except
/// one that copies the source's blocks.
void choose_most_faithful(std::span<TypeCandidate> candidates, CandidateMeter& meter) {
  TypeCandidate* best = nullptr;
  std::vector<TypeCandidate*> measured;
  for (TypeCandidate& candidate : std::views::reverse(candidates)) {
    const bool below_a_loser =
        best != nullptr && measured.back()->bytes < best->bytes && candidate.bytes < measured.back()->bytes;
    if ((below_a_loser && !candidate.copies_blocks) || !meter.measure(candidate)) continue;
    measured.push_back(&candidate);
    if (best == nullptr || loss_of(candidate) <= loss_of(*best)) best = &candidate;
  }
  if (best == nullptr) return;
  for (TypeCandidate* other : measured) {
    other->verdict = loss_of(*other) > loss_of(*best) ? Verdict::less_faithful : Verdict::no_better;
  }
  best->verdict = Verdict::chosen;
}

}  // namespace

const TypeCandidate* TypeChoice::chosen() const {
  const auto found = std::ranges::find(candidates, Verdict::chosen, &TypeCandidate::verdict);
  return found == candidates.end() ? nullptr : &*found;
}

bool needs_choice(const Target& target) { return target.format == Target::Format::gguf && target.type == "auto"; }

void check_limits(const Target& target, const TypeLimits& limits) {
  if (limits.max_bytes && !needs_choice(target)) {
    throw Error{Kind::bad_input, "--max-size is for --to gguf:auto; {} has only one size", target_name(target)};
  }
  if (needs_choice(target) && !limits.max_kl && !limits.max_bytes) {
    throw Error{Kind::bad_input,
                "gguf:auto needs a limit to choose by: give --max-kl X, such as 0.05, for the smallest type within "
                "that loss, or --max-size SIZE, such as 4GB, for the most faithful type within that size"};
  }
  check_options(VerifyOptions{.max_kl = limits.max_kl});
}

TypeChoice choose_type(const Checkpoint& source, const Target& target, const TypeLimits& limits, std::size_t threads) {
  TypeChoice choice{limits, size_candidates(source, target, limits)};
  const std::span fitting{choice.candidates.begin(),
                          std::ranges::find(choice.candidates, Verdict::too_large, &TypeCandidate::verdict)};
  CandidateMeter meter{source, limits.max_kl, threads};
  (limits.max_kl ? choose_smallest : choose_most_faithful)(fitting, meter);
  meter.require_usable_source();
  return choice;
}

}  // namespace slipway
