#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <vector>

#include "engine/sampling_options.h"

namespace slipway {

struct GenerationRequest {
  std::vector<Token> prompt;
  std::size_t candidates = 1;  ///< Independent samples, which share the prompt's computation.
  std::size_t max_tokens = 1;  ///< For each candidate.
  SamplingOptions sampling;
  std::vector<Token> stop_tokens;
  /// If set, each token comes with its log-probability and with this many of the likeliest tokens.
  std::optional<std::size_t> logprobs;
};

struct ScoredToken {
  Token token = 0;
  float logprob = 0;  ///< The model's own, before bias, penalties and temperature.
};

enum class Finish { none, stop_token, length };

/// One sampled token. A stop token is reported too, as its candidate's last.
struct TokenEvent {
  std::size_t candidate = 0;
  ScoredToken sampled;
  std::vector<ScoredToken> likeliest;
  Finish finish = Finish::none;
};

class GenerationChannel;

/// The reading end of a request, for one thread. Destroying it cancels the rest of the work.
class Generation {
 public:
  explicit Generation(std::shared_ptr<GenerationChannel> channel);
  Generation(Generation&&) noexcept = default;
  Generation& operator=(Generation&&) = delete;
  ~Generation();

  /// The next token of any candidate, or nothing if `timeout` passes or all are finished. Rethrows an engine failure.
  std::optional<TokenEvent> next(std::chrono::milliseconds timeout);

  /// Ends one candidate early. next() gives no more of its tokens.
  void stop(std::size_t candidate);

  /// Whether every candidate has been stopped or read to its end.
  bool finished() const;

  /// How many of the prompt's tokens were found in the cache. Final once next() has given a token.
  std::size_t cached_tokens() const;

 private:
  std::shared_ptr<GenerationChannel> channel_;
};

}  // namespace slipway
