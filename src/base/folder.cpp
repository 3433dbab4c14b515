#include "base/folder.h"

#include <algorithm>

#include "base/error.h"

namespace slipway {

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
