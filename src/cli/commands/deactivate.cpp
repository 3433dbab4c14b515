#include <nlohmann/json.hpp>

#include "cli/release_actions.h"

namespace slipway {

void define_deactivate(Command& command) {
  auto& flags = command.state<ReleaseFlags>();
  command.summary = "Stop a release's replicas, and keep its artifacts";
  add_release_flags(command, flags);
  command.add("--force", &flags.force, "Even if it is protected by a running A/B test");
  command.action = [&flags] { return act_on_release(flags, "deactivate", Json::object()); };
}

}  // namespace slipway
