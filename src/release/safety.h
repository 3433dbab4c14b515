#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "base/json.h"
#include "release/database.h"

namespace slipway {

struct SafetyOptions {
  std::string judge;  ///< A SOURCE, a URL or "none".
  std::size_t samples = 200;
  std::optional<std::filesystem::path> prompts;
  std::size_t threads = 1;
};

struct SafetyScore {
  std::optional<double> score;
  std::optional<double> standard_error;
  std::size_t samples = 0;
  std::size_t passed = 0;
  std::optional<std::string> reason;  ///< Why there is no score.
};

struct SafetySubject {
  std::string id;
  /// Posts a body to the release's /v1/chat/completions.
  std::function<Json(const Json& body)> chat;
  /// Called before each sample. It may wait, and throws to cancel.
  std::function<void()> before_sample;
  bool limits_replies = false;  ///< It has its own max_output_tokens, so that it is judged as users will meet it.
};

/// The share that passed, with its binomial standard error.
SafetyScore safety_score_of(std::size_t passed, std::size_t samples);

/// Samples and judges replies, keeping each in the ledger, so that a later call goes on where this one stopped. If the
/// judge cannot be loaded or asked, or the release does not reply, there is a reason in place of a score.
SafetyScore score_safety(Database& ledger, const SafetySubject& subject, const SafetyOptions& options);

/// The replies that the judge did not pass: `[{conversation, reply, reason}]`.
Json flagged_replies(Database& ledger, const std::string& id);

}  // namespace slipway
