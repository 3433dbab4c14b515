#include "base/home.h"

#include <span>
#include <string>

#include "base/byte_source.h"
#include "base/environment.h"
#include "base/error.h"
#include "base/field.h"
#include "base/folder.h"
#include "base/staged_output.h"

namespace slipway {
namespace {

/// A home without the file has the first layout.
constexpr std::int64_t home_layout_version = 1;
constexpr const char* home_layout_name = "layout.json";

std::filesystem::path configured_home() {
  if (const auto home = environment_path({"SLIPWAY_HOME"})) return *home;
  if (const auto data = environment_path({"XDG_DATA_HOME"})) return *data / "slipway";
  return home_folder() / ".local" / "share" / "slipway";
}

}  // namespace

std::filesystem::path slipway_home() {
  std::filesystem::path home = configured_home();
  const std::filesystem::path path = home / home_layout_name;
  if (!entry_exists(path)) return home;
  const std::int64_t found = Field::parse(path, read_all(*open_file(path)))["format_version"].integer(1);
  if (found <= home_layout_version) return home;
  throw Error{Kind::bad_input,
              "{}: a newer Slipway laid out this home (format version {}; this one knows {}); upgrade Slipway, or set "
              "another SLIPWAY_HOME",
              path, found, home_layout_version};
}

void make_home(const std::filesystem::path& home) {
  std::error_code failure;
  std::filesystem::create_directories(home, failure);
  if (failure) {
    throw Error{Kind::environment, "{}: cannot create: {}; set SLIPWAY_HOME to a folder that can be written", home,
                failure.message()};
  }
  remove_abandoned_staging(home);
  if (entry_exists(home / home_layout_name)) return;
  StagedOutput staged{home, StagedOutput::Scope::files, {home_layout_name}};
  const std::string text = fmt::format("{{\"format_version\": {}}}\n", home_layout_version);
  staged.create(home_layout_name).write_at(0, std::as_bytes(std::span{text}));
  staged.commit();
}

}  // namespace slipway
