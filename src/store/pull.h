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
  std::filesystem::path folder;    ///< In the cache.
  std::vector<std::string> names;  ///< Relative to it.
};

/// Brings the files into the standard Hub cache, or from S3 into Slipway's own, unless they are there. `source` is
/// never taken for a local path.
PulledFiles pull(const std::string& source, const FileFilter& filter);

}  // namespace slipway
