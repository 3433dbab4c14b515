#include "text/jinja/lexer.h"

#include <algorithm>
#include <charconv>

#include "text/jinja/text.h"
#include "text/tokenizer/unicode.h"

namespace slipway::jinja {
namespace {

using Sort = Lexeme::Sort;
constexpr std::size_t nowhere = std::string_view::npos;

bool is_digit(char byte) { return byte >= '0' && byte <= '9'; }

bool begins_name(char byte) {
  return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') || byte == '_' || (byte & 0x80) != 0;
}

/// Jinja reads every line ending as "\n", and drops one at the very end.
std::string with_plain_newlines(std::string_view source) {
  std::string plain;
  for (std::size_t i = 0; i < source.size(); ++i) {
    if (!source.substr(i).starts_with("\r\n")) plain += source[i] == '\r' ? '\n' : source[i];
  }
  if (plain.ends_with('\n')) plain.pop_back();
  return plain;
}

class Lexer {
 public:
  explicit Lexer(std::string_view source) : source_{source} {}

  std::vector<Lexeme> run() {
    try {
      check_encoding();
      while (position_ < source_.size()) {
        take_text(find_tag(position_));
        if (position_ < source_.size()) take_tag();
      }
    } catch (const Error& error) {
      throw error.within(fmt::format("line {}", line()));
    }
    add(Sort::end, "the end of the template");
    return std::move(lexemes_);
  }

 private:
  char at(std::size_t offset) const { return offset < source_.size() ? source_[offset] : '\0'; }
  std::string_view from(std::size_t offset) const { return source_.substr(std::min(offset, source_.size())); }

  std::size_t line() {
    for (; counted_ < std::min(position_, source_.size()); ++counted_) line_ += source_[counted_] == '\n' ? 1 : 0;
    return line_;
  }

  void add(Sort sort, std::string_view text) { lexemes_.push_back({sort, std::string{text}, line()}); }

  void take(Sort sort, std::size_t end) {
    add(sort, source_.substr(position_, end - position_));
    position_ = end;
  }

  void check_encoding() {
    if (const auto offset = tokenizer::find_invalid_utf8(source_)) {
      position_ = *offset;
      fail("the text is not UTF-8; save it as UTF-8");
    }
  }

  std::size_t find_tag(std::size_t offset) const {
    for (; (offset = source_.find('{', offset)) != nowhere; ++offset) {
      if (std::string_view{"{%#"}.contains(at(offset + 1))) return offset;
    }
    return source_.size();
  }

  /// Where the content of the tag at `tag` begins.
  std::size_t inside(std::size_t tag) const { return tag + (at(tag + 2) == '-' || at(tag + 2) == '+' ? 3 : 2); }

  /// Takes the text up to a tag, less the white space that the tag removes.
  void take_text(std::size_t tag) {
    std::string_view text = source_.substr(position_, tag - position_);
    if (at(tag + 2) == '-') {
      text = text.substr(0, skip_spaces_back(text, text.size()));
    } else if (tag < source_.size() && at(tag + 1) != '{' && at(tag + 2) != '+') {
      const std::size_t line_start = text.rfind('\n') + 1;
      const bool begins_line = line_start > 0 || position_ == 0 || at(position_ - 1) == '\n';
      if (begins_line && skip_spaces(text, line_start) == text.size()) text = text.substr(0, line_start);
    }
    if (!text.empty()) add(Sort::text, text);
    position_ = tag;
  }

  /// If `closing` is at `offset`, where the text goes on after it and the white space that it removes.
  std::size_t after_closing(std::size_t offset, std::string_view closing) const {
    const bool trims = closing != "}}";
    if (from(offset).starts_with(closing)) return offset + (trims && at(offset + 2) == '\n' ? 3 : 2);
    if (!from(offset + 1).starts_with(closing)) return nowhere;
    if (at(offset) == '-') return skip_spaces(source_, offset + 3);
    return trims && at(offset) == '+' ? offset + 3 : nowhere;
  }

  /// If the tag is a statement of this one word, where the text goes on after it.
  std::size_t after_statement(std::size_t tag, std::string_view word) const {
    const std::size_t begin = skip_spaces(source_, inside(tag));
    if (at(tag + 1) != '%' || !from(begin).starts_with(word)) return nowhere;
    return after_closing(skip_spaces(source_, begin + word.size()), "%}");
  }

  void take_tag() {
    if (at(position_ + 1) == '#') {
      const std::size_t end = source_.find("#}", inside(position_));
      if (end == nowhere) fail("a comment is never closed");
      const bool has_sign = end > inside(position_) && (at(end - 1) == '-' || at(end - 1) == '+');
      position_ = after_closing(has_sign ? end - 1 : end, "#}");
    } else if (const std::size_t begin = after_statement(position_, "raw"); begin != nowhere) {
      take_raw(begin);
    } else {
      const bool is_output = at(position_ + 1) == '{';
      take(is_output ? Sort::open_output : Sort::open_statement, inside(position_));
      take_code(is_output ? "}}" : "%}");
    }
  }

  void take_raw(std::size_t begin) {
    std::size_t tag = find_tag(begin);
    while (tag < source_.size() && after_statement(tag, "endraw") == nowhere) tag = find_tag(tag + 1);
    if (tag == source_.size()) fail("'raw' is never closed");
    // Unlike other statements, `raw` keeps the newline after it.
    position_ = from(begin - 3).starts_with("%}\n") && at(begin - 4) != '-' ? begin - 1 : begin;
    take_text(tag);
    position_ = after_statement(tag, "endraw");
  }

  void take_code(std::string_view closing) {
    for (int brackets = 0;;) {
      position_ = skip_spaces(source_, position_);
      if (position_ >= source_.size()) fail("'{}' is missing", closing);
      if (const std::size_t end = after_closing(position_, closing); brackets == 0 && end != nowhere) {
        add(Sort::close, closing);
        position_ = end;
        return;
      }
      const char first = at(position_);
      if (first == '"' || first == '\'') {
        take_string();
      } else if (is_digit(first)) {
        take_number();
      } else if (begins_name(first)) {
        take_name();
      } else {
        take_symbol();
        if (std::string_view{"([{"}.contains(first)) ++brackets;
        if (std::string_view{")]}"}.contains(first) && --brackets < 0) fail("'{}' closes nothing", first);
      }
    }
  }

  void take_name() {
    std::size_t end = position_;
    while ((begins_name(at(end)) || is_digit(at(end))) && skip_spaces(source_, end) == end) {
      end = character_at(source_, end).end;
    }
    take(Sort::name, end);
  }

  void take_symbol() {
    for (const std::string_view pair : {"//", "**", "==", "!=", "<=", ">="}) {
      if (from(position_).starts_with(pair)) return take(Sort::symbol, position_ + 2);
    }
    if (!std::string_view{"+-*/%~[](){}<>=.:|,"}.contains(at(position_))) fail("unexpected {:?}", at(position_));
    take(Sort::symbol, position_ + 1);
  }

  std::size_t skip_digits(std::size_t offset) const {
    while (is_digit(at(offset)) || (at(offset) == '_' && is_digit(at(offset + 1)))) ++offset;
    return offset;
  }

  void take_number() {
    const std::size_t whole_end = skip_digits(position_);
    std::size_t end = whole_end;
    if (at(position_ - 1) != '.') {  // `rows.0.1` is two subscripts.
      if (at(end) == '.' && is_digit(at(end + 1))) end = skip_digits(end + 1);
      const std::size_t exponent = end + (at(end + 1) == '-' || at(end + 1) == '+' ? 2 : 1);
      if ((at(end) == 'e' || at(end) == 'E') && is_digit(at(exponent))) end = skip_digits(exponent);
    }
    take(end == whole_end ? Sort::integer : Sort::real, end);
    std::erase(lexemes_.back().text, '_');
  }

  void take_string() {
    std::string value;
    std::size_t offset = position_ + 1;
    while (at(offset) != at(position_)) {
      if (offset >= source_.size()) fail("a string is never closed");
      const char byte = source_[offset++];
      value += byte == '\\' ? read_escape(offset) : std::string{byte};
    }
    add(Sort::string, value);
    position_ = offset + 1;
  }

  /// Reads what follows a backslash, as Python does. An unknown escape stands for itself.
  std::string read_escape(std::size_t& offset) const {
    const char letter = at(offset);
    if (const auto index = std::string_view{"\\'\"abfnrtv\n"}.find(letter); index != nowhere) {
      ++offset;
      return std::string{std::string_view{"\\'\"\a\b\f\n\r\t\v"}.substr(index, 1)};
    }
    if (letter == 'N') fail("the escape '\\N' is not supported");
    const bool is_octal = letter >= '0' && letter <= '7';
    const std::size_t hexadecimal = std::string_view{"xuU"}.find(letter);
    if (!is_octal && hexadecimal == nowhere) return "\\";
    const std::size_t width = is_octal ? 3 : std::size_t{2} << hexadecimal;
    const std::string_view digits = from(is_octal ? offset : ++offset).substr(0, width);
    std::uint32_t code = 0;
    const std::size_t read =
        std::from_chars(digits.begin(), digits.end(), code, is_octal ? 8 : 16).ptr - digits.begin();
    if ((!is_octal && read < width) || code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF)) {
      fail("a '\\{}' escape does not name a character", letter);
    }
    offset += read;
    return encode_character(code);
  }

  std::string_view source_;
  std::size_t position_ = 0;
  std::size_t counted_ = 0;  ///< The offset whose line is line_.
  std::size_t line_ = 1;
  std::vector<Lexeme> lexemes_;
};

}  // namespace

std::vector<Lexeme> lex(std::string_view source) { return Lexer{with_plain_newlines(source)}.run(); }

}  // namespace slipway::jinja
