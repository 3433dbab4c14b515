#include <nlohmann/json.hpp>

#include "cli/release_actions.h"

namespace slipway {

void define_promote(Command& command) {
  auto& flags = command.state<ReleaseFlags>();
  command.summary = "Point a release's name to it";
  add_release_flags(command, flags);
  command.action = [&flags] { return act_on_release(flags, "promote", Json::object()); };
}

}  // namespace slipway
