#include "store/pull.h"

#include <fnmatch.h>

#include <algorithm>
#include <functional>

#include "base/error.h"
#include "formats/peft/adapter.h"
#include "store/hub_folder.h"
#include "store/model_files.h"
#include "store/s3_folder.h"
#include "store/secrets.h"

namespace slipway {
namespace {

bool matches_any(const std::string& name, std::span<const std::string> patterns) {
  return std::ranges::any_of(patterns, [&](const std::string& pattern) {
    return ::fnmatch((pattern.ends_with('/') ? pattern + '*' : pattern).c_str(), name.c_str(), 0) == 0;
  });
}

std::vector<std::string> model_files(const SourcePlace& place) {
  const SourceFolder& folder = *place.folder;
  const std::string weights = place.file.empty() ? choose_weights(folder) : place.file;
  std::vector<std::string> names = side_file_names(folder);
  if (std::ranges::contains(folder.files(), adapter_config_name)) names.emplace_back(adapter_config_name);
  for (const std::string& receipt : {std::string{"slipway.json"}, weights + ".slipway.json"}) {
    if (std::ranges::contains(folder.files(), receipt)) names.push_back(receipt);
  }
  std::erase(names, weights);
  names = folder.available(names);
  std::ranges::copy(weights_files(folder, weights), std::back_inserter(names));
  return names;
}

std::vector<std::string> files_at_any_depth(const SourceFolder& folder) {
  std::vector<std::string> paths = folder.files();
  for (const std::string& name : folder.folders()) {
    for (const std::string& path : files_at_any_depth(*folder.enter(name)))
      paths.push_back(fmt::format("{}/{}", name, path));
  }
  return paths;
}

PulledFiles pull_files(const SourcePlace& place, const std::function<std::vector<std::string>()>& all_files,
                       const FileFilter& filter) {
  const SourceFolder& folder = *place.folder;
  std::vector<std::string> names = filter.include.empty() ? model_files(place) : all_files();
  std::erase_if(names, [&](const std::string& name) {
    return matches_any(name, filter.exclude) || !(filter.include.empty() || matches_any(name, filter.include));
  });
  if (names.empty()) {
    throw Error{Kind::not_found, "{}: --include and --exclude leave none of its files ({})", place.address(),
                format_list(all_files())};
  }
  std::ranges::sort(names);
  folder.fetch(names);
  folder.remember();
  return {folder.local_path(), names};
}

}  // namespace

PulledFiles pull(const std::string& source, const FileFilter& filter) {
  if (is_s3_address(source)) {
    const SourcePlace place = find_on_s3(parse_s3_address(source));
    return pull_files(place, [&] { return files_at_any_depth(*place.folder); }, filter);
  }
  std::optional<HubLocation> location = parse_hub_location(source);
  if (!location) {
    throw Error{Kind::bad_input,
                "'{}' is not a Hub name or an S3 address; write org/name[@revision], hf://org/name[/subfolder] or "
                "s3://bucket/prefix",
                without_login(source)};
  }
  location->tried_as_path = false;
  const HubPlace place = find_on_hub(*location);
  return pull_files({place.folder, place.file}, [&] { return place.folder->all_files(); }, filter);
}

}  // namespace slipway
