#include "base/folder.h"

#include <algorithm>

#include "base/error.h"

namespace slipway {

bool is_folder(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::is_directory(path, ignored);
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
