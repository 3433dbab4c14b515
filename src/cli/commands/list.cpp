#include <nlohmann/json.hpp>

#include "base/progress.h"
#include "cli/command.h"
#include "cli/release_reader.h"
#include "cli/release_text.h"

namespace slipway {

void define_list(Command& command) {
  auto& json = command.state<bool>();
  command.summary = "List the releases, newest first";
  command.add_json(json);
  command.action = [&json] {
    ReleaseReader reader;
    const Json records = reader.records();
    if (json) {
      print_json({{"releases", records}, {"platform_running", reader.is_live()}});
    } else {
      print_text(records.empty() ? "There are no releases; `slipway ship SOURCE` makes one\n" : release_table(records));
    }
    if (!records.empty() && !reader.is_live()) log_info("None is being served until `slipway up` starts the platform.");
    return 0;
  };
}

}  // namespace slipway
