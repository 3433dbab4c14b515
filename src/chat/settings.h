#pragma once

#include <optional>
#include <string>
#include <vector>

#include "chat/formatter.h"

namespace slipway {

/// A release's defaults for what a request leaves out.
struct GenerationParams {
  std::optional<double> temperature;
  std::optional<double> top_p;
  std::optional<double> min_p;
  std::optional<std::size_t> top_k;
  std::optional<double> presence_penalty;
  std::optional<double> frequency_penalty;
  std::optional<std::vector<std::string>> stopping_words;
  std::optional<std::size_t> max_input_tokens;
  std::optional<std::size_t> max_output_tokens;
  std::optional<std::size_t> best_of;
};

inline constexpr std::size_t max_best_of = 128;
inline constexpr std::size_t max_stop_strings = 64;
inline constexpr std::size_t max_stop_bytes = 1000;

/// How a release turns a conversation into a reply.
struct ChatSettings {
  GenerationParams generation;
  std::optional<Formatter> formatter;  ///< Absent: the model's chat template.
  std::optional<Formatter> reward_formatter;
  std::optional<std::size_t> reward_max_tokens;  ///< Absent: the reward model's context.
};

}  // namespace slipway
