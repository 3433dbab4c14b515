#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "base/json.h"
#include "chat/scene.h"
#include "engine/sampling_options.h"

namespace slipway {

struct Prompt {
  std::vector<Token> tokens;
  /// Text that ends the reply as an end token does, for a format that has no token for it.
  std::vector<std::string> turn_ends;
  /// A first space of the reply belongs to the format, or to the tokenizer's way of starting a text.
  bool drops_first_space = false;
  /// What it was made from, uncut, for a reward model.
  std::variant<std::string, Scene> subject;
};

/// How each candidate is generated.
struct GenerationOptions {
  /// The end of the context also ends a candidate.
  std::optional<std::size_t> max_tokens;
  SamplingOptions sampling;
  std::vector<std::string> stop_strings;
  bool ignore_eos = false;
  /// If set, tokens come with their log-probabilities and with this many of the likeliest tokens.
  std::optional<std::size_t> logprobs;
  /// Null, or OpenAI's `response_format`, for an engine that can hold a reply to it.
  std::shared_ptr<const Json> response_format;
};

/// The reward of each candidate's text as a reply to the prompt.
using Rewards = std::function<std::vector<double>(const Prompt& prompt, std::span<const std::string> candidates)>;

struct CompletionRequest {
  std::vector<Prompt> prompts;
  GenerationOptions options;
  std::size_t choices = 1;     ///< For each prompt.
  std::size_t candidates = 1;  ///< For each prompt. If there are more than `choices`, the best are chosen.
  bool return_candidates = false;
  Rewards rewards;  ///< If there is none, mean log-probabilities stand in.

  bool is_ranked() const { return candidates > choices; }
  bool needs_rewards() const { return is_ranked() || return_candidates; }
};

}  // namespace slipway
