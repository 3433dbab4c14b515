#include <nlohmann/json.hpp>

#include "cli/release_actions.h"
#include "release/submission.h"

namespace slipway {
namespace {

struct ScaleFlags {
  ReleaseFlags release;
  std::size_t replicas = 0;
};

}  // namespace

void define_scale(Command& command) {
  auto& flags = command.state<ScaleFlags>();
  command.summary = "Set how many replicas serve a release";
  add_release_flags(command, flags.release);
  command.add("N", &flags.replicas, "Replicas; to have none, deactivate it", 1, max_replicas);
  command.action = [&flags] { return act_on_release(flags.release, "scale", {{"replicas", flags.replicas}}); };
}

}  // namespace slipway
