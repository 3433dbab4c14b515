#include "store/pull.h"

#include <fnmatch.h>

#include <algorithm>
#include <functional>

#include "base/error.h"
#include "base/folder.h"
#include "formats/peft/adapter.h"
#include "store/git_address.h"
#include "store/hub_folder.h"
#include "store/lfs_pointer.h"
#include "store/model_files.h"
#include "store/private_links.h"
#include "store/s3_address.h"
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

PulledFiles pull_from_folder(const SourcePlace& place, const FileFilter& filter) {
  return pull_files(place, [&] { return files_at_any_depth(*place.folder); }, filter);
}

PulledFiles pull_from_clone(const std::filesystem::path& path, const FileFilter& filter) {
  refuse_private_folder(path);
  const SourcePlace place = find_source(resolved(path));
  PulledFiles files = pull_from_folder(place, filter);
  for (const std::string& name : files.names) refuse_lfs_pointer(*place.folder->open(name));
  return files;
}

}  // namespace

PulledFiles pull(const std::string& source, const FileFilter& filter) {
  if (is_s3_address(source)) return pull_from_folder(find_source(source), filter);
  if (is_git_address(source)) {
    const GitAddress address = parse_git_address(source);
    return pull_from_clone(address.worktree / address.prefix, filter);
  }
  std::optional<HubLocation> location = parse_hub_location(source);
  if (!location && entry_exists(source)) return pull_from_clone(source, filter);
  if (!location) {
    throw Error{
        Kind::bad_input,
        "'{}' is not a Hub name, an S3 address or a clone; write org/name[@revision], hf://org/name[/subfolder], "
        "s3://bucket/prefix or git:WORKTREE[:SUBFOLDER]",
        without_login(source)};
  }
  location->tried_as_path = false;
  const HubPlace place = find_on_hub(*location);
  return pull_files({place.folder, place.file}, [&] { return place.folder->all_files(); }, filter);
}

}  // namespace slipway
