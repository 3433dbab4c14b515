#include "cli/examples.h"

#include <ranges>

#include "base/format.h"

namespace slipway {

std::string_view HelpExample::arguments() const {
  constexpr std::string_view program = "slipway ";
  return line.substr(line.find(program) + program.size());
}

std::string_view HelpExample::command() const { return arguments().substr(0, arguments().find(' ')); }

std::vector<HelpExample> help_examples() {
  constexpr std::string_view listing =
#include "cli/assets/examples.txt.inc"
      ;
  std::vector<HelpExample> examples;
  std::string_view above;
  for (const auto part : std::views::split(listing, '\n')) {
    const std::string_view text{part};
    if (!text.empty() && !text.starts_with('#')) examples.push_back({above, text});
    above = text;
  }
  return examples;
}

std::string examples_text(std::string_view command) {
  std::string text = "Examples:";
  for (const HelpExample& example : help_examples()) {
    if (example.command() == command) text += fmt::format("\n  {}\n  {}", example.comment, example.line);
  }
  return text;
}

}  // namespace slipway
