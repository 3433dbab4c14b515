#include "base/folder.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <fstream>
#include <optional>
#include <utility>

#include "base/descriptor.h"
#include "base/error.h"

namespace slipway {
namespace {

/// Its device, and where the system tells, its mount. statx would too, but the oldest supported glibc lacks it.
std::optional<std::pair<dev_t, std::string>> mount_of(const std::filesystem::path& folder) {
  struct stat status{};
  if (::stat(folder.c_str(), &status) != 0) return std::nullopt;
#ifdef __linux__
  const Descriptor opened{::open(folder.c_str(), O_PATH | O_CLOEXEC)};
  std::ifstream facts{fmt::format("/proc/self/fdinfo/{}", opened.get())};
  for (std::string line; std::getline(facts, line);) {
    if (line.starts_with("mnt_id:")) return std::pair{status.st_dev, line};
  }
#endif
  return std::pair{status.st_dev, std::string{}};
}

}  // namespace

bool is_folder(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::is_directory(path, ignored);
}

bool entry_exists(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::exists(std::filesystem::symlink_status(path, ignored));
}

std::filesystem::path resolved(const std::filesystem::path& path) {
  std::error_code failure;
  const auto whole = std::filesystem::weakly_canonical(std::filesystem::current_path() / path, failure);
  if (failure) throw file_error(failure.value(), "follow this path", path);
  return whole.has_filename() ? whole : whole.parent_path();
}

bool on_same_mount(const std::filesystem::path& one, const std::filesystem::path& other) {
  return mount_of(one) == mount_of(other);
}

std::vector<std::string> list_folder(const std::filesystem::path& folder) {
  std::error_code failure;
  const std::filesystem::directory_iterator entries{folder.empty() ? "." : folder, failure};
  if (failure) throw file_error(failure.value(), "list", folder);
  std::vector<std::string> names;
  for (const auto& entry : entries) names.push_back(entry.path().filename());
  std::ranges::sort(names);
  return names;
}

}  // namespace slipway
