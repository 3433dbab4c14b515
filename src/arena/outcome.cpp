#include "arena/outcome.h"

#include <string>
#include <utility>

#include "arena/labels.h"

namespace slipway {

std::string_view outcome_name(Outcome outcome) {
  constexpr std::string_view names[] = {"model_a", "model_b", "tie"};
  return names[std::to_underlying(outcome)];
}

std::optional<Outcome> parse_outcome(std::string_view text) {
  const std::string key = label_key(text);
  if (key == "modela" || key == "a") return Outcome::model_a;
  if (key == "modelb" || key == "b") return Outcome::model_b;
  if (key == "tie" || key == "tiebothbad" || key == "bothbad" || key == "draw") return Outcome::tie;
  return std::nullopt;
}

Outcome mirrored(Outcome outcome) {
  constexpr Outcome mirrors[] = {Outcome::model_b, Outcome::model_a, Outcome::tie};
  return mirrors[std::to_underlying(outcome)];
}

}  // namespace slipway
