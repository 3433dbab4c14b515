#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace slipway {

struct HubLocation {
  std::string repository;  ///< "org/name"
  std::string revision = "main";
  std::string subfolder;       ///< Or one weights file.
  bool tried_as_path = false;  ///< Makes errors say that there is no such local path either.

  /// "hf://org/name@revision/subfolder", without the parts that are at their defaults.
  std::string text() const;
};

/// Reads `org/name[@revision]` or `hf://org/name[@revision][/subfolder]`. Nothing if the text has neither form.
/// The first form is marked as tried_as_path, since a local path wins over it.
std::optional<HubLocation> parse_hub_location(std::string_view text);

/// Shell-style patterns, in which `*` also matches `/`.
struct FileFilter {
  std::vector<std::string> include;  ///< If there is none: the side files and one set of weights.
  std::vector<std::string> exclude;
};

struct PulledFiles {
  std::filesystem::path folder;    ///< In the snapshot.
  std::vector<std::string> names;  ///< Relative to it.
};

/// Brings the files into the standard Hub cache, unless they are there.
PulledFiles pull_from_hub(const HubLocation& location, const FileFilter& filter);

}  // namespace slipway
