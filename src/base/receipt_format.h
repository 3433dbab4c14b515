#pragma once

#include <cstdint>
#include <string_view>

#include "base/field.h"

/// What every layer that meets a receipt needs to know of it.
namespace slipway {

inline constexpr std::int64_t receipt_version = 1;

/// slipway.json, or NAME.gguf.slipway.json, in any folder.
inline bool is_receipt_name(std::string_view path) {
  return path == "slipway.json" || path.ends_with("/slipway.json") || path.ends_with(".slipway.json");
}

/// Throws bad_input if a newer Slipway wrote this receipt. What has no version at all is for the caller to judge.
void refuse_newer_receipt(const Field& receipt, std::string_view origin);

}  // namespace slipway
