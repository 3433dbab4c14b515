#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "convert/source.h"
#include "measure/perplexity.h"

namespace slipway {

inline constexpr std::size_t default_evaluated_tokens = 8192;

struct EvalOptions {
  SourceOptions source;
  std::optional<std::filesystem::path> text;      ///< Used in place of the built-in text.
  std::size_t tokens = default_evaluated_tokens;  ///< Fewer are scored if the text runs out.
  std::size_t threads = 1;
};

struct EvalResult {
  std::string source;
  std::optional<std::uint64_t> step;
  std::optional<Perplexity> perplexity;
  std::string reason;                       ///< Why there is none.
  std::optional<Perplexity> ratio_to_best;  ///< Absent for the best itself.

  /// Whether the paired interval shows it to be worse than the best. Nothing if there is no such interval.
  std::optional<bool> worse_than_best() const;
};

struct Evaluation {
  std::size_t tokens = 0;
  std::vector<EvalResult> results;  ///< Best first, and those without a perplexity last. The first has one.
};

/// Scores a model, or each checkpoint of a run in turn on the same tokens. A checkpoint that is incomplete or damaged
/// gets a reason in place of a perplexity; if that leaves none, it throws.
Evaluation evaluate(const std::string& source, const EvalOptions& options);

Json evaluation_json(const Evaluation& evaluation);

/// The ranking, and what can be concluded from it.
std::string tabulate(const Evaluation& evaluation);

}  // namespace slipway
