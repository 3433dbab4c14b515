#include "base/home.h"

#include "base/environment.h"

namespace slipway {

std::filesystem::path slipway_home() {
  if (const auto home = environment_path({"SLIPWAY_HOME"})) return *home;
  if (const auto data = environment_path({"XDG_DATA_HOME"})) return *data / "slipway";
  return home_folder() / ".local" / "share" / "slipway";
}

}  // namespace slipway
