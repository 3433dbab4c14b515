#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/error.h"
#include "text/string_list.h"

namespace slipway {

/// Numbers are widened when read, and written as u32 and f32. An array that nothing here uses is read as monostate.
using GgufValue = std::variant<std::monostate, bool, std::int64_t, double, std::string, std::vector<std::int32_t>,
                               std::vector<float>, StringList>;

using GgufMetadata = std::map<std::string, GgufValue, std::less<>>;

/// Removes a key and gives its value, so that what remains is what nobody understood. Throws bad_input if the value is
/// not a T.
template <typename T>
std::optional<T> take(GgufMetadata& metadata, const std::string& key) {
  const auto entry = metadata.find(key);
  if (entry == metadata.end()) return std::nullopt;
  if (!std::holds_alternative<T>(entry->second)) {
    throw Error{Kind::bad_input, "the metadata key {:?} has the wrong type", key};
  }
  std::optional<T> value{std::get<T>(std::move(entry->second))};
  metadata.erase(entry);
  return value;
}

}  // namespace slipway
