#pragma once

#include <functional>
#include <map>
#include <string>

#include "cli/command.h"

namespace slipway {

using Commands = std::map<std::string, Command, std::less<>>;

/// One for each file in cli/commands, by its name, with its flags at their defaults.
Commands define_commands();

}  // namespace slipway
