#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace slipway {

/// An entry of assets/examples.txt, which is a comment, a shell's command line and an empty line.
struct HelpExample {
  std::string_view comment;
  std::string_view line;

  /// What follows `slipway` in the line.
  std::string_view arguments() const;
  std::string_view command() const;
};

std::vector<HelpExample> help_examples();

/// The end of a command's --help.
std::string examples_text(std::string_view command);

}  // namespace slipway
