#pragma once

#include <filesystem>

#include "base/error.h"

namespace slipway {

/// With those above it. It may exist.
inline void make_folders(const std::filesystem::path& path) {
  std::error_code failure;
  std::filesystem::create_directories(path, failure);
  if (failure) throw file_error(failure.value(), "make this folder", path);
}

}  // namespace slipway
