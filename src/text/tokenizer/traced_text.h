#pragma once

#include <string>
#include <string_view>

#include "text/tokenizer/regex.h"

namespace slipway::tokenizer {

/// Text that knows which of its bytes came from a literal piece.
class TracedText {
 public:
  const std::string& text() const { return text_; }
  Range whole() const { return {0, text_.size()}; }

  bool touches_literal(Range range) const { return range.of(marks_).contains(literal_mark); }

  void append(std::string_view text, bool literal) {
    text_ += text;
    marks_.append(text.size(), literal ? literal_mark : ' ');
  }

  void append(const TracedText& source, Range range) {
    text_ += range.of(source.text_);
    marks_ += range.of(source.marks_);
  }

  TracedText slice(Range range) const {
    TracedText part;
    part.append(*this, range);
    return part;
  }

 private:
  static constexpr char literal_mark = 'L';

  std::string text_;
  std::string marks_;  ///< One for each byte of the text.
};

}  // namespace slipway::tokenizer
