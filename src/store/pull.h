#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace slipway {

/// Shell-style patterns, in which `*` also matches `/`.
struct FileFilter {
  std::vector<std::string> include;  ///< If there is none: the side files, one set of weights and its receipt.
  std::vector<std::string> exclude;
};

struct PulledFiles {
  std::filesystem::path folder;    ///< In the cache, or in a clone, where a file may be a pointer to its object.
  std::vector<std::string> names;  ///< Relative to it.
};

/// Brings the files into the standard Hub cache, or from S3 into Slipway's own, unless they are there. A clone's files
/// are only checked. A Hub name wins over a local path.
PulledFiles pull(const std::string& source, const FileFilter& filter);

}  // namespace slipway
