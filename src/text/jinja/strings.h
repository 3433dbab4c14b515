#pragma once

#include "text/jinja/value.h"

/// Python's string operations. Every byte of a result keeps the mark of the byte that it came from.
namespace slipway::jinja {

enum class Ends { left, right, both };

/// `characters` is a string, or none for white space.
Text strip(const Text& text, const Value& characters, Ends ends);

/// `separator` is a string, or none for runs of white space. A negative `limit` is no limit.
List split(const Text& text, const Value& separator, std::int64_t limit);
List split_from_right(const Text& text, const Value& separator, std::int64_t limit);
List split_lines(const Text& text, bool keep_ends);

Text replace(const Text& text, std::string_view old_bytes, const Text& replacement, std::int64_t limit);
Text join(const List& strings, const Text& separator);
Text reversed(const Text& text);
Text escape_html(const Text& text);

enum class Case {
  lower,
  upper,
  capitalized,
  python_title,  ///< A word begins after any character that has no case.
  jinja_title,   ///< A word begins after a space, a hyphen or an opening bracket.
};

Text change_case(const Text& text, Case wanted);

}  // namespace slipway::jinja
