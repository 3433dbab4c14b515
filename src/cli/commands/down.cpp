#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/wait.h"
#include "cli/command.h"
#include "cli/platform_client.h"
#include "release/home.h"

namespace slipway {
namespace {

constexpr double down_limit_s = 180;

/// Returns whether there was one to stop.
bool stop_platform(const std::filesystem::path& home) {
  const std::optional<PlatformAddress> address = find_platform(home);
  if (!address) return false;
  std::string refusal;
  try {
    PlatformClient{*address}.post("/api/shutdown", Json::object());
  } catch (const Error& error) {
    // One that is stopping already answers so, or not at all.
    if (error.kind() != Kind::environment) throw;
    refusal = fmt::format(" ({})", error.what());
  }
  for (const Stopwatch waited;; sleep_unless_interrupted(0.02)) {
    // A service manager may have started the next one by now.
    const std::optional<PlatformAddress> now = find_platform(home);
    if (!now || now->token != address->token) return true;
    if (waited.seconds() > down_limit_s) {
      throw Error{Kind::environment, "the platform at {} has not stopped{}; its process id is in {}", address->url,
                  refusal, home / "platform.json"};
    }
  }
}

}  // namespace

void define_down(Command& command) {
  auto& json = command.state<bool>();
  command.summary = "Stop the platform and its replicas; `up` brings them back";
  command.add_json(json);
  command.action = [&json] {
    const bool stopped = stop_platform(slipway_home());
    if (json) {
      print_json({{"stopped", stopped}});
    } else {
      print_text(stopped ? "The platform has stopped\n"
                         : fmt::format("No platform is running in {}\n", slipway_home()));
    }
    return 0;
  };
}

}  // namespace slipway
