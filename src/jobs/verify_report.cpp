#include <nlohmann/json.hpp>

#include "base/format.h"
#include "jobs/verify.h"

namespace slipway {
namespace {

void add_estimate(Json& object, const std::string& name, const std::optional<Estimate>& estimate) {
  object[name] = estimate ? Json(estimate->value) : Json{};
  object[name + "_standard_error"] = estimate && estimate->standard_error ? Json(*estimate->standard_error) : Json{};
}

}  // namespace

Json verification_json(const Verification& verification) {
  const LogitComparison& logits = verification.logits;
  Json json = {{"passed", verification.passed},
               {"failure", verification.passed ? Json{} : Json(verification.failure)},
               {"method", verification.why_no_logits ? "tensors" : "logits"},
               {"why_no_logits", or_null(verification.why_no_logits)},
               {"tensors", verification.tensors},
               {"quantized_tensors", verification.quantized_tensors},
               {"tokens", logits.tokens},
               {"max_kl", or_null(verification.max_kl)}};
  add_estimate(json, "mean_kl", logits.mean_kl);
  add_estimate(json, "top1_agreement", logits.top1_agreement);
  add_estimate(json, "source_perplexity", logits.source_perplexity);
  add_estimate(json, "artifact_perplexity", logits.artifact_perplexity);
  for (const ComparedPart& part : logits.parts) {
    Json& entry = json["parts"][part.name];
    entry["tokens"] = part.tokens;
    add_estimate(entry, "mean_kl", part.mean_kl);
  }
  return json;
}

std::string summarize(const Verification& verification) {
  if (!verification.passed) return verification.failure;
  if (verification.quantized_tensors > 0) {
    return fmt::format(
        "{} quantized tensors are within their rounding of the source's, and the other {} are exactly the source's; "
        "logits were not compared, since {}",
        format_count(verification.quantized_tensors),
        format_count(verification.tensors - verification.quantized_tensors), *verification.why_no_logits);
  }
  if (verification.why_no_logits) {
    return fmt::format("all {} tensors are exactly the source's; logits were not compared, since {}",
                       format_count(verification.tensors), *verification.why_no_logits);
  }
  const LogitComparison& logits = verification.logits;
  return fmt::format("mean KL {} (limit {}), top-1 agreement {:.1f}%, over {} tokens", format_estimate(logits.mean_kl),
                     *verification.max_kl, logits.top1_agreement->value * 100, format_count(logits.tokens));
}

std::string tabulate(const Verification& verification) {
  const LogitComparison& logits = verification.logits;
  std::string text = verification.passed ? "Passed\n" : fmt::format("Failed: {}\n", verification.failure);
  const auto add_row = [&](std::string_view name, std::string_view figure, std::string_view note = {}) {
    text +=
        note.empty() ? fmt::format("{:<22}{}\n", name, figure) : fmt::format("{:<22}{:<24}{}\n", name, figure, note);
  };
  if (verification.why_no_logits) {
    const std::size_t quantized = verification.quantized_tensors;
    add_row("Tensors", format_count(verification.tensors - quantized), "compared exactly, in the artifact's types");
    if (quantized > 0) add_row("Quantized tensors", format_count(quantized), "compared within their format's rounding");
    add_row("Logits", fmt::format("not compared, since {}", *verification.why_no_logits));
  }
  if (logits.tokens == 0) return text;
  add_row("Tokens", format_count(logits.tokens));
  add_row("Mean KL divergence", format_estimate(logits.mean_kl), fmt::format("limit {}", *verification.max_kl));
  for (const ComparedPart& part : logits.parts) {
    add_row(fmt::format("  {}", part.name), format_estimate(part.mean_kl), format_count(part.tokens) + " tokens");
  }
  add_row("Top-1 agreement, %", format_estimate(logits.top1_agreement, 100));
  add_row("Source perplexity", format_estimate(logits.source_perplexity));
  add_row("Artifact perplexity", format_estimate(logits.artifact_perplexity));
  return text;
}

}  // namespace slipway
