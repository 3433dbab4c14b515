#pragma once

#include <string_view>
#include <utility>

namespace slipway {

/// What became of a file, a config key or a tensor between A and B. The last two are for tensors only.
enum class Change { added, removed, changed, dtype, shape };

inline std::string_view format_as(Change change) {
  constexpr std::string_view names[] = {"added", "removed", "changed", "dtype", "shape"};
  return names[std::to_underlying(change)];
}

}  // namespace slipway
