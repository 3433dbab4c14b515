#pragma once

#include <nlohmann/json_fwd.hpp>

#include <string>
#include <string_view>

namespace slipway {

/// Keeps key order, so looking up or inserting a key is linear: iterate over large objects instead.
/// Only declared here. Sources that use it include <nlohmann/json.hpp>; headers never do.
using Json = nlohmann::ordered_json;

inline constexpr std::size_t max_json_depth = 200;

/// Parses in linear time. Throws bad_input, naming `origin` and the position, if the text is malformed or nested too
/// deeply. A byte order mark is skipped, and the last of two equal keys wins, as in Python.
Json parse_json(std::string_view text, std::string_view origin);

/// Also takes the bare NaN, Infinity and -Infinity that Python writes, as in old configs.
Json parse_python_json(std::string_view text, std::string_view origin);

/// Compact, or indented by `indent` spaces. Bytes that are not UTF-8 become U+FFFD.
std::string dump_json(const Json& value, int indent = -1);

/// What an optional or a pointer holds, or null. `Result` only defers the need for the whole type.
template <typename Maybe, typename Result = Json>
Result or_null(const Maybe& value) {
  return value ? Result(*value) : Result{};
}

}  // namespace slipway
