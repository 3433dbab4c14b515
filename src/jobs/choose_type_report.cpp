#include <nlohmann/json.hpp>

#include <algorithm>
#include <utility>

#include "base/format.h"
#include "jobs/choose_type.h"

namespace slipway {
namespace {

std::string_view verdict_name(TypeCandidate::Verdict verdict) {
  switch (verdict) {
    using enum TypeCandidate::Verdict;
    case not_needed:
      return "not needed";
    case too_large:
      return "too large";
    case failed:
      return "failed";
    case too_lossy:
      return "too lossy";
    case less_faithful:
      return "less faithful";
    case no_better:
      return "no better";
    case chosen:
      return "chosen";
  }
  std::unreachable();
}

/// Empty where the verdict and the figures say it all.
std::string reason_for_verdict(const TypeCandidate& candidate) {
  using enum TypeCandidate::Verdict;
  if (candidate.verdict != failed && candidate.verdict != too_lossy) return {};
  if (!candidate.verification) return "it cannot store one of the weights";
  const auto& kl = candidate.verification->logits.mean_kl;
  return kl && kl->value > candidate.verification->max_kl ? "" : candidate.verification->failure;
}

std::string describe_limits(const TypeLimits& limits) {
  std::vector<std::string> parts;
  if (limits.max_kl) parts.push_back(fmt::format("a mean KL of {}", *limits.max_kl));
  if (limits.max_bytes) parts.push_back(format_bytes(*limits.max_bytes));
  return parts.size() == 1 ? parts.front() : fmt::format("{} and {}", parts.front(), parts.back());
}

}  // namespace

Json choice_json(const TypeChoice& choice) {
  Json candidates = Json::array();
  for (const TypeCandidate& candidate : choice.candidates) {
    Json entry{{"target", target_name(candidate.target)},
               {"size", candidate.bytes},
               {"bits_per_weight", candidate.bits_per_weight}};
    const Json figures = verification_json(candidate.verification.value_or(Verification{}));
    for (const char* name : {"mean_kl", "mean_kl_standard_error", "top1_agreement", "top1_agreement_standard_error"}) {
      entry[name] = figures.at(name);
    }
    entry["verdict"] = verdict_name(candidate.verdict);
    const std::string reason = reason_for_verdict(candidate);
    entry["reason"] = reason.empty() ? Json{} : Json(reason);
    candidates.push_back(std::move(entry));
  }
  return {{"max_kl", choice.limits.max_kl}, {"max_size", choice.limits.max_bytes}, {"candidates", candidates}};
}

std::string tabulate(const TypeChoice& choice) {
  std::string text = fmt::format("The {} type within {}:\n", choice.limits.max_kl ? "smallest" : "most faithful",
                                 describe_limits(choice.limits));
  constexpr const char* row = "{:<8}{:>10}{:>13}  {:<22}{:<15}{}\n";
  text += fmt::format(row, "Type", "Size", "Bits/weight", "Mean KL", "Top-1, %", "Verdict");
  for (const TypeCandidate& candidate : choice.candidates) {
    const LogitComparison logits = candidate.verification.value_or(Verification{}).logits;
    const std::string reason = reason_for_verdict(candidate);
    text += fmt::format(row, candidate.target.type, format_bytes(candidate.bytes),
                        fmt::format("{:.2f}", candidate.bits_per_weight), format_estimate(logits.mean_kl),
                        format_estimate(logits.top1_agreement, 100),
                        fmt::format("{}{}{}", verdict_name(candidate.verdict), reason.empty() ? "" : ": ", reason));
  }
  return text;
}

std::string why_nothing_fits(const TypeChoice& choice) {
  using enum TypeCandidate::Verdict;
  const auto any = [&](TypeCandidate::Verdict verdict) {
    return std::ranges::contains(choice.candidates, verdict, &TypeCandidate::verdict);
  };
  const std::string start = fmt::format("no GGUF type is within {}", describe_limits(choice.limits));
  if (const TypeCandidate& smallest = choice.candidates.front(); smallest.verdict == too_large) {
    return fmt::format("{}; the smallest, {}, takes {} bytes, so raise --max-size", start, smallest.target.type,
                       format_count(smallest.bytes));
  }
  if (any(too_lossy)) return fmt::format("{}; raise --max-kl{}", start, any(too_large) ? " or --max-size" : "");
  return fmt::format("{}, since every one that was measured failed; the table says why", start);
}

}  // namespace slipway
