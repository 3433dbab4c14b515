#include <nlohmann/json.hpp>
#include <poll.h>
#include <unistd.h>

#include "base/error.h"
#include "base/wait.h"
#include "cli/release_actions.h"
#include "cli/release_reader.h"

namespace slipway {
namespace {

struct LogsFlags {
  ReleaseFlags release;
  bool follow = false;
};

/// As after `| grep -m1 deployed`.
bool has_lost_its_reader() {
  pollfd output{.fd = STDOUT_FILENO};
  return ::poll(&output, 1, 0) > 0;
}

int print_release_log(const LogsFlags& flags) {
  if (flags.follow && flags.release.json)
    throw Error{Kind::bad_input, "--json prints one document, so it cannot --follow"};
  ReleaseReader reader;
  Json record = reader.record(flags.release.id);
  // A name may move meanwhile.
  const std::string id = record.at("submission_id");
  Json kept = Json::array();
  for (std::int64_t cursor = 0;;) {
    const Json page = reader.log_after(id, cursor);
    cursor = page.at("cursor");
    for (const Json& line : page.at("lines")) {
      if (flags.release.json) {
        kept.push_back({{"time", line.at("time")}, {"text", line.at("text")}});
      } else {
        print_text(fmt::format("{}  {}\n", line.at("time").get<std::string>(), line.at("text").get<std::string>()));
      }
    }
    if (!page.at("lines").empty()) continue;
    if (!flags.follow || !reader.is_live() || has_lost_its_reader()) break;
    sleep_unless_interrupted(0.2);
  }
  record["lines"] = std::move(kept);
  if (flags.release.json) print_json(record);
  return 0;
}

}  // namespace

void define_logs(Command& command) {
  auto& flags = command.state<LogsFlags>();
  command.summary = "Print what a release's stages and replicas have logged";
  add_release_flags(command, flags.release);
  command.add("--follow", &flags.follow, "Go on printing new lines until Ctrl-C");
  command.action = [&flags] { return print_release_log(flags); };
}

}  // namespace slipway
