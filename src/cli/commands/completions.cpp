#include <string>
#include <string_view>
#include <utility>

#include "base/error.h"
#include "cli/command.h"

namespace slipway {
namespace {

std::string_view completion_script(const std::string& shell) {
  static constexpr std::pair<std::string_view, std::string_view> assets[] = {
#include "cli/assets.inc"
  };
  for (const auto& [name, text] : assets) {
    if (name == "completion." + shell) return text;
  }
  throw Error{Kind::bad_input, "SHELL must be bash, zsh or fish, not {:?}", shell};
}

}  // namespace

void define_completions(Command& command) {
  auto& shell = command.state<std::string>();
  command.summary = "Print the script that lets a shell complete commands, flags and their values";
  command.add("SHELL", &shell, "bash, zsh or fish");
  command.action = [&shell] {
    print_text(completion_script(shell));
    return 0;
  };
}

}  // namespace slipway
