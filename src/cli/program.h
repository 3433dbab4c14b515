#pragma once

#include <functional>
#include <string>
#include <vector>

#include "cli/command_table.h"

namespace slipway {

/// Sets the flags of the command that `words` name, and returns what is then to be run while `commands` lives.
/// Throws bad_input.
std::function<int()> parse_command_line(const Commands& commands, std::vector<std::string> words);

/// Parses the command line, runs the command, reports any error on stderr, and returns the exit status.
int run_program(int argc, const char* const* argv) noexcept;

}  // namespace slipway
