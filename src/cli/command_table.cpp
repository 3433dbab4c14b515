#include "cli/command_table.h"

#include <utility>
#include <vector>

namespace slipway {

#include "cli/command_table.inc"

Commands define_commands() {
  Commands commands;
  for (const auto& [name, define] : command_table) define(commands[name]);
  return commands;
}

}  // namespace slipway
