#pragma once

#include <optional>

#include "text/jinja/arguments.h"

namespace slipway::jinja {

/// Python's `str`, which is what `{{ value }}` writes.
Text to_text(const Value& value);
void append_text(Text& out, const Value& value);

/// The arguments of Python's `json.dumps`.
struct JsonStyle {
  bool ensure_ascii = false;
  std::optional<Text> indent;
  Text item_separator;
  Text key_separator;
  bool sort_keys = false;
};

Text to_json(const Value& value, const JsonStyle& style);

/// `pattern % arguments` with %s, %d and %%, and `pattern.format(arguments)` with fields that have no format.
Text format_percent(const Text& pattern, const List& arguments);
Text format_braces(const Text& pattern, const Arguments& arguments);

}  // namespace slipway::jinja
