#pragma once

#include <cstdint>
#include <string>

#include "base/json.h"
#include "cli/command.h"
#include "cli/platform_client.h"

namespace slipway {

/// The flags of every command about one release.
struct ReleaseFlags {
  std::string id;
  bool force = false;
  bool json = false;
};

/// ID and --json.
void add_release_flags(Command& command, ReleaseFlags& flags);

/// Prints the record, or a line that says how the release stands.
void print_release(const Json& record, bool as_json);

/// Has the running platform do `action` to the release, and prints the record that results.
int act_on_release(const ReleaseFlags& flags, std::string_view action, Json body);

/// Passes a release's log on to stderr.
class LogFollower {
 public:
  LogFollower(PlatformClient& client, std::string_view id) : client_{client}, path_{release_path(id)} {}

  /// Passes over what has been logged so far.
  void skip();
  /// Shows the lines that are new, and returns the status that they led to.
  std::string catch_up();
  /// Goes on until the release is no longer pending, and returns its record.
  Json follow();

 private:
  Json next_page();

  PlatformClient& client_;
  std::string path_;
  std::int64_t cursor_ = 0;
};

/// Throws the `error` of a record or of a variant's build, as one that has its `exit_status`.
[[noreturn]] void throw_recorded_error(const Json& failed);

/// Throws why the release is not serving, unless it is.
void require_serving(const Json& record);

}  // namespace slipway
