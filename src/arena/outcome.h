#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace slipway {

/// How a battle between the models on sides A and B ended.
enum class Outcome : std::uint8_t { model_a, model_b, tie };

inline constexpr std::string_view outcome_choices = "model_a, model_b, tie or tie (bothbad)";

/// As Chatbot Arena spells it.
std::string_view outcome_name(Outcome outcome);

/// Takes Chatbot Arena's spellings and the short "A" and "B", in any letter case and with any punctuation.
std::optional<Outcome> parse_outcome(std::string_view text);

/// The same result, told with the sides exchanged.
Outcome mirrored(Outcome outcome);

}  // namespace slipway
