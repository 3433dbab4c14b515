#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace slipway::jinja {

struct Lexeme {
  enum class Sort { text, open_output, open_statement, close, name, string, integer, real, symbol, end };

  Sort sort = Sort::end;
  std::string text;  ///< A string's value, or else the spelling.
  std::size_t line = 1;
};

/// Cuts a template into lexemes, the last of which is `end`. White space is handled as with Jinja's trim_blocks and
/// lstrip_blocks. Throws bad_input, naming the line.
std::vector<Lexeme> lex(std::string_view source);

}  // namespace slipway::jinja
