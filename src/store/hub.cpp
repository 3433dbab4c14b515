#include "store/hub.h"

#include <fnmatch.h>

#include <algorithm>

#include "base/error.h"
#include "formats/peft/adapter.h"
#include "store/hub_folder.h"
#include "store/model_files.h"

namespace slipway {
namespace {

bool matches_any(const std::string& name, std::span<const std::string> patterns) {
  return std::ranges::any_of(patterns, [&](const std::string& pattern) {
    return ::fnmatch((pattern.ends_with('/') ? pattern + '*' : pattern).c_str(), name.c_str(), 0) == 0;
  });
}

std::vector<std::string> model_files(const HubPlace& place) {
  const HubFolder& folder = *place.folder;
  const std::string weights = place.file.empty() ? choose_weights(folder) : place.file;
  std::vector<std::string> names = side_file_names(folder);
  if (std::ranges::contains(folder.files(), adapter_config_name)) names.emplace_back(adapter_config_name);
  std::erase(names, weights);
  names = folder.available(names);
  std::ranges::copy(weights_files(folder, weights), std::back_inserter(names));
  return names;
}

}  // namespace

PulledFiles pull_from_hub(const HubLocation& location, const FileFilter& filter) {
  const HubPlace place = find_on_hub(location);
  const HubFolder& folder = *place.folder;
  std::vector<std::string> names = filter.include.empty() ? model_files(place) : folder.all_files();
  std::erase_if(names, [&](const std::string& name) {
    return matches_any(name, filter.exclude) || !(filter.include.empty() || matches_any(name, filter.include));
  });
  if (names.empty()) {
    throw Error{Kind::not_found, "{}: --include and --exclude leave none of its files ({})", location.text(),
                format_list(folder.all_files())};
  }
  std::ranges::sort(names);
  folder.fetch(names);
  folder.remember();
  return {folder.local_path(), names};
}

}  // namespace slipway
