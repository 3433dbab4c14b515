#include <nlohmann/json.hpp>

#include "cli/release_actions.h"
#include "cli/release_reader.h"
#include "cli/release_text.h"

namespace slipway {

void define_show(Command& command) {
  auto& flags = command.state<ReleaseFlags>();
  command.summary = "Show a release's settings, stages, scores and history";
  add_release_flags(command, flags);
  command.action = [&flags] {
    const Json record = ReleaseReader{}.record(flags.id);
    if (flags.json) {
      print_json(record);
    } else {
      print_text(release_details(record));
    }
    return 0;
  };
}

}  // namespace slipway
