#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "base/json.h"
#include "measure/logit_comparison.h"
#include "tensor/checkpoint.h"

namespace slipway {

inline constexpr std::size_t default_verified_tokens = 2048;

struct VerifyOptions {
  std::optional<std::filesystem::path> text;  ///< Used in place of the built-in text.
  std::optional<std::size_t> tokens;          ///< Fewer are compared if the text runs out.
  std::optional<double> max_kl;               ///< By default, the limit for the artifact's type.
  std::size_t threads = 1;
  LogitsModel* reference = nullptr;  ///< The source's reference_logits, if the caller keeps them for several artifacts.
};

struct Verification {
  bool passed = false;
  std::string failure;  ///< Why it did not pass, as a sentence.
  /// Why the engine cannot run the source. If this is set, tensors were compared in place of logits.
  std::optional<std::string> why_no_logits;
  std::size_t tensors = 0;            ///< How many were compared.
  std::size_t quantized_tensors = 0;  ///< How many of those were held to a rounding bound, and not compared exactly.
  std::optional<double> max_kl;
  LogitComparison logits;  ///< Empty if the models were found to differ before they were run.
};

/// Throws bad_input for what verify() would refuse in the options alone, so that a caller can ask before long work.
void check_options(const VerifyOptions& options);

/// The same for options that need logits, if the engine cannot run the source.
void check_options(const Checkpoint& source, const VerifyOptions& options);

/// Compares the artifact's logits with the source's, or its tensors if the engine cannot run the source.
/// A difference is a result, and only bad input throws.
Verification verify(const Checkpoint& source, const Checkpoint& artifact, const VerifyOptions& options);

/// As `verify --json` prints it and the receipt holds it: no time and no path.
Json verification_json(const Verification& verification);

/// One line for people.
std::string summarize(const Verification& verification);

/// The verdict and every figure, a line each.
std::string tabulate(const Verification& verification);

}  // namespace slipway
