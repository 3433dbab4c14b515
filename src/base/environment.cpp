#include "base/environment.h"

#include <pwd.h>
#include <unistd.h>

#include <cstdlib>

#include "base/error.h"

namespace slipway {

std::optional<std::string> environment_value(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    const char* value = std::getenv(name);
    if (value != nullptr && *value != '\0') return value;
  }
  return std::nullopt;
}

std::optional<std::filesystem::path> environment_path(std::initializer_list<const char*> names) {
  std::optional<std::string> text = environment_value(names);
  if (!text) return std::nullopt;
  if (*text == "~" || text->starts_with("~/")) text->replace(0, 1, home_folder().native());
  return std::filesystem::absolute(*text);
}

std::filesystem::path home_folder() {
  if (const auto home = environment_value({"HOME"})) return *home;
  if (const passwd* user = ::getpwuid(::getuid())) return user->pw_dir;
  throw Error{Kind::environment, "cannot find the home folder; set HOME"};
}

}  // namespace slipway
