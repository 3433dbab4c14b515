#include "arena/rate.h"

#include <nlohmann/json.hpp>

#include "base/progress.h"
#include "cli/command.h"

namespace slipway {

void define_rate(Command& command) {
  struct Flags {
    std::string battles;
    std::optional<std::string> anchor;
    bool json = false;
  };
  auto& flags = command.state<Flags>();
  command.summary = "Rate models on the Elo scale from a file of battles";
  command.add("BATTLES", &flags.battles, "CSV, JSON or JSON Lines with model_a, model_b and winner");
  command.add("--anchor NAME=1000", &flags.anchor, "Fix one model's rating; by default the mean is 1000");
  command.add_json(flags.json);
  command.action = [&flags] {
    const RateReport report = rate_file(flags.battles, flags.anchor);
    if (flags.json) {
      print_json(rate_json(report));
    } else {
      print_text(tabulate(report));
    }
    for (const std::string& warning : report.warnings) log_line(warning);
    return 0;
  };
}

}  // namespace slipway
