#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "convert/target.h"
#include "jobs/verify.h"

namespace slipway {

/// What gguf:auto chooses within.
struct TypeLimits {
  std::optional<double> max_kl;
  std::optional<std::uint64_t> max_bytes;  ///< Of the GGUF file, without the side files.
};

struct TypeCandidate {
  enum class Verdict {
    not_needed,     ///< The answer was known without measuring it.
    too_large,      ///< Not measured either.
    failed,         ///< It cannot store the weights, or gave no KL divergence.
    too_lossy,      ///< It fails verification at `max_kl`.
    less_faithful,  ///< Than the chosen type.
    no_better,      ///< As faithful as the chosen type, and no smaller.
    chosen,
  };

  Target target;
  std::uint64_t bytes = 0;
  double bits_per_weight = 0;
  Verdict verdict = Verdict::not_needed;
  std::optional<Verification> verification;  ///< Absent if it was not measured.
  bool copies_blocks = false;                ///< Most of its quantized tensors are the source's own.
};

struct TypeChoice {
  TypeLimits limits;
  std::vector<TypeCandidate> candidates;  ///< From the smallest up.

  /// Null if no type is within the limits.
  const TypeCandidate* chosen() const;
};

/// True of gguf:auto.
bool needs_choice(const Target& target);

/// Throws bad_input unless gguf:auto has a limit, and for a limit on size with any other target.
void check_limits(const Target& target, const TypeLimits& limits);

/// With `max_kl`, chooses the smallest GGUF type within both limits; otherwise the most faithful one within the size.
/// Candidates are verified as they would be written, but from memory, and only until the answer is known. That no type
/// fits is a result, and only bad input throws.
TypeChoice choose_type(const Checkpoint& source, const Target& target, const TypeLimits& limits, std::size_t threads);

/// As the receipt holds it.
Json choice_json(const TypeChoice& choice);

/// The table for people, a line for each candidate.
std::string tabulate(const TypeChoice& choice);

/// Of a choice that found nothing: why, and what to change.
std::string why_nothing_fits(const TypeChoice& choice);

}  // namespace slipway
