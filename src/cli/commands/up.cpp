#include "base/progress.h"
#include "cli/platform_flags.h"

namespace slipway {

void define_up(Command& command) {
  auto& flags = command.state<PlatformFlags>();
  command.summary = "Run the platform: restore the releases, take submissions, and serve the API and the dashboard";
  add_platform_flags(command, flags);
  command.action = [&flags] {
    PlatformServerOptions options = platform_options(flags);
    options.platform.echo_log = true;
    run_platform(options, [](const RunningPlatform& running) {
      print_text(fmt::format("The platform is at {}\n", running.url));
      log_info("Submit a model there or with `slipway ship`. Ctrl-C or `slipway down` stops the platform.");
    });
    return 0;
  };
}

}  // namespace slipway
