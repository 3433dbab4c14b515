#include <nlohmann/json.hpp>

#include "cli/command.h"
#include "cli/source_flags.h"
#include "convert/inspection.h"

namespace slipway {

void define_inspect(Command& command) {
  struct Flags {
    std::string source;
    SourceOptions selection;
    InspectOptions options;
    bool json = false;
  };
  auto& flags = command.state<Flags>();
  command.summary = "List a model's tensors, architecture and size, or a training run's checkpoints";
  command.add("SOURCE", &flags.source, "A model, an adapter or a training run: a folder, a file or a Hub name");
  add_selection_flags(command, flags.selection);
  command.add("--stats", &flags.options.stats, "Read the values too, and report NaN, Inf and all-zero tensors");
  command.add_threads(flags.options.threads);
  command.add_json(flags.json);
  command.action = [&flags] {
    flags.options.choice = {flags.selection.step, flags.selection.master_weights};
    const Inspection inspection = inspect(flags.source, flags.options);
    if (flags.json) {
      print_json(inspection_json(inspection));
    } else {
      print_text(inspection_text(inspection));
    }
    return 0;
  };
}

}  // namespace slipway
