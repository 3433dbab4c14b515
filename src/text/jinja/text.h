#pragma once

#include <string>
#include <string_view>

#include "text/jinja/budget.h"
#include "text/marked_text.h"

namespace slipway::jinja {

/// UTF-8 in which each byte remembers whether a user wrote it. Offsets and sizes are in bytes.
class Text {
 public:
  Text();
  explicit Text(std::string_view bytes, bool literal = false);
  Text(const Text& other);
  Text(Text&& other) noexcept;
  Text& operator=(const Text& other);
  Text& operator=(Text&& other) noexcept;
  ~Text();

  std::string_view bytes() const { return bytes_; }
  std::size_t size() const { return bytes_.size(); }
  bool empty() const { return bytes_.empty(); }
  bool literal_at(std::size_t offset) const { return marks_[offset] != 0; }
  bool has_literal() const { return marks_.contains('\1'); }

  Text slice(std::size_t begin, std::size_t end) const;

  /// All of these throw beyond max_text_bytes.
  void append(std::string_view bytes, bool literal = false);
  void append(const Text& other) { append(other, 0, other.size()); }
  void append(const Text& other, std::size_t begin, std::size_t end);

  MarkedText pieces() const;

 private:
  using Bytes = std::basic_string<char, std::char_traits<char>, Metered<char>>;

  void check_growth(std::size_t added) const;

  Bytes bytes_;
  Bytes marks_;  ///< 1 beside each literal byte, and 0 beside the others.
};

struct Character {
  char32_t code = 0;  ///< U+FFFD for a byte that is not part of valid UTF-8.
  std::size_t begin = 0;
  std::size_t end = 0;
};

Character character_at(std::string_view bytes, std::size_t begin);
Character character_before(std::string_view bytes, std::size_t end);
std::size_t count_characters(std::string_view bytes);
std::string encode_character(char32_t code);

/// Python's str.isspace.
bool is_space(char32_t code);

/// The offset of the first character from `begin` on that is not a space, and the end of the last one before `end`.
std::size_t skip_spaces(std::string_view bytes, std::size_t begin);
std::size_t skip_spaces_back(std::string_view bytes, std::size_t end);

/// As string_view::find, in linear time.
std::size_t find_bytes(std::string_view bytes, std::string_view needle, std::size_t begin = 0);

}  // namespace slipway::jinja
