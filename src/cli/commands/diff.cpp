#include "jobs/diff.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "cli/source_flags.h"

namespace slipway {
namespace {

struct DiffFlags {
  std::string a;
  std::string b;
  SourceOptions selection;
  std::size_t threads = 1;
  bool json = false;
};

int run(const DiffFlags& flags) {
  const ModelDiff diff = diff_models(flags.a, flags.b, flags.selection, flags.threads);
  if (flags.json) {
    print_json(diff_json(diff));
  } else {
    print_text(tabulate(diff));
  }
  return diff.identical() ? 0 : exit_status(Kind::check_failed);
}

}  // namespace

void define_diff(Command& command) {
  auto& flags = command.state<DiffFlags>();
  command.summary = "Compare two models' files, config and tensors, whatever their formats";
  command.add("A", &flags.a, "The reference: a model or adapter folder, a weights file or a Hub name");
  command.add("B", &flags.b, "What to compare with it, in any of the same forms");
  add_selection_flags(command, flags.selection);
  command.add_threads(flags.threads);
  command.add_json(flags.json);
  command.action = [&flags] { return run(flags); };
}

}  // namespace slipway
