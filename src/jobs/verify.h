#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "base/json.h"
#include "tensor/checkpoint.h"

namespace slipway {

struct VerifyOptions {
  std::optional<std::filesystem::path> text;  ///< Used in place of the built-in text.
  std::optional<std::size_t> tokens;
  std::optional<double> max_kl;  ///< By default, the limit for the artifact's type.
  std::size_t threads = 1;
};

struct Verification {
  bool passed = false;
  std::string failure;  ///< Why it did not pass, as a sentence.
  std::size_t tokens = 0;
  double max_kl = 0;
  double mean_kl = 0;
  double top1_agreement = 0;
  double source_perplexity = 0;
  double artifact_perplexity = 0;
};

/// Compares the artifact's logits with the source's. A difference is a result, and only bad input throws.
Verification verify(const Checkpoint& source, const Checkpoint& artifact, const VerifyOptions& options);

/// As `verify --json` prints it and the receipt holds it: no time and no path.
Json verification_json(const Verification& verification);

/// One line for people.
std::string summarize(const Verification& verification);

}  // namespace slipway
