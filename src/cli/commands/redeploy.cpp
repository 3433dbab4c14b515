#include <nlohmann/json.hpp>

#include "cli/release_actions.h"

namespace slipway {

void define_redeploy(Command& command) {
  auto& flags = command.state<ReleaseFlags>();
  command.summary = "Bring an inactive release back";
  add_release_flags(command, flags);
  command.action = [&flags] {
    PlatformClient client = PlatformClient::connect();
    const std::string id = client.get(release_path(flags.id)).at("submission_id");
    LogFollower follower{client, id};
    follower.skip();
    client.post(release_path(id) + "/redeploy", Json::object());
    const Json record = follower.follow();
    print_release(record, flags.json);
    require_serving(record);
    return 0;
  };
}

}  // namespace slipway
