#include <nlohmann/json.hpp>

#include "cli/release_actions.h"

namespace slipway {

void define_rollback(Command& command) {
  auto& flags = command.state<ReleaseFlags>();
  command.summary = "Point a name back to the release that it had before";
  command.add("NAME", &flags.id, "A model's name");
  command.add_json(flags.json);
  command.action = [&flags] { return act_on_release(flags, "rollback", Json::object()); };
}

}  // namespace slipway
