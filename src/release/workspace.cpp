#include "release/workspace.h"

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <charconv>
#include <cstdlib>
#include <utility>

#include "base/environment.h"
#include "base/error.h"
#include "base/file.h"
#include "base/folder.h"

namespace slipway {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view workspace_prefix = "slipway-work-";
constexpr std::size_t max_slug_bytes = 100;

fs::path make_subfolder(const fs::path& home, const char* name) {
  std::error_code failure;
  fs::create_directories(home / name, failure);
  if (failure) {
    throw Error{Kind::environment, "{}: cannot create: {}; set SLIPWAY_HOME to a folder that can be written",
                home / name, failure.message()};
  }
  return home / name;
}

/// The name as far as it is safe in a path and in an address.
std::string slug_of(std::string_view name) {
  std::string slug;
  for (const char letter : name.substr(0, max_slug_bytes)) {
    if (std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_' || (letter == '.' && !slug.empty())) {
      slug += letter;
    } else if (!slug.empty() && !slug.ends_with('-')) {
      slug += '-';
    }
  }
  if (slug.ends_with('-')) slug.pop_back();
  return slug.empty() ? "model" : slug;
}

std::size_t latest_version(const fs::path& releases, const std::string& prefix) {
  std::size_t latest = 0;
  for (const std::string& id : list_folder(releases)) {
    if (!id.starts_with(prefix)) continue;
    std::size_t version = 0;
    if (*std::from_chars(id.data() + prefix.size(), id.data() + id.size(), version).ptr == '\0') {
      latest = std::max(latest, version);
    }
  }
  return latest;
}

}  // namespace

Workspace::Workspace(fs::path home) : home_{std::move(home)} {
  const fs::path staging = make_subfolder(home_, "staging");
  // Without this, another process could clear a folder between its making and its locking.
  const FileLock turn{staging};
  for (const std::string& name : list_folder(staging)) {
    std::error_code ignored;
    if (name.starts_with(workspace_prefix) && !FileLock::is_held(staging / name))
      fs::remove_all(staging / name, ignored);
  }
  std::string pattern = staging / fmt::format("{}XXXXXX", workspace_prefix);
  if (::mkdtemp(pattern.data()) == nullptr) throw file_error(errno, "write", staging);
  folder_ = pattern;
  in_use_.emplace(folder_);
}

Workspace::~Workspace() {
  std::error_code ignored;
  fs::remove_all(folder_, ignored);
}

fs::path Workspace::keep(std::string_view name) {
  const fs::path releases = make_subfolder(home_, "releases");
  const FileLock turn{releases};
  const std::string prefix = slug_of(name) + "-v";
  fs::path kept = releases / fmt::format("{}{}", prefix, latest_version(releases, prefix) + 1);
  fs::rename(artifact(), kept);
  sync_folder(releases);
  return kept;
}

}  // namespace slipway
