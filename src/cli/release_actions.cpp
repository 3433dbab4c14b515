#include "cli/release_actions.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/wait.h"
#include "cli/release_text.h"
#include "release/catalog.h"

namespace slipway {

void add_release_flags(Command& command, ReleaseFlags& flags) {
  command.add("ID", &flags.id, "A release's id, or a name for the release that it points to");
  command.add_json(flags.json);
}

void print_release(const Json& record, bool as_json) {
  if (as_json) {
    print_json(record);
  } else {
    print_text(release_standing(record));
  }
}

int act_on_release(const ReleaseFlags& flags, std::string_view action, Json body) {
  if (flags.force) body["force"] = true;
  print_release(PlatformClient::connect().post(fmt::format("{}/{}", release_path(flags.id), action), body), flags.json);
  return 0;
}

Json LogFollower::next_page() {
  Json page = client_.get(fmt::format("{}/logs?after={}", path_, cursor_));
  cursor_ = page.at("cursor");
  return page;
}

void LogFollower::skip() {
  while (!next_page().at("lines").empty()) continue;
}

std::string LogFollower::catch_up() {
  while (true) {
    const Json page = next_page();
    if (page.at("lines").empty()) return page.at("status");
    for (const Json& line : page.at("lines")) log_line(line.at("text").get<std::string>());
  }
}

Json LogFollower::follow() {
  while (catch_up() == "pending") sleep_unless_interrupted(0.1);
  return client_.get(path_);
}

void throw_recorded_error(const Json& failed) {
  Kind kind = Kind::environment;
  for (const Kind each : {Kind::check_failed, Kind::bad_input}) {
    if (failed.at("exit_status") == exit_status(each)) kind = each;
  }
  throw Error{kind, "{}", failed.at("error").get<std::string>()};
}

void require_serving(const Json& record) {
  const std::string status = record.at("status");
  if (is_serving(status)) return;
  if (record.at("error").is_string()) throw_recorded_error(record);
  throw Error{Kind::check_failed, "{0} became {1} before it was deployed; `slipway show {0}` says why",
              record.at("submission_id").get<std::string>(), status};
}

}  // namespace slipway
