#pragma once

#include <string>
#include <vector>

namespace slipway {

struct TextPiece {
  std::string text;
  bool literal = false;  ///< A user's text: the spelling of a special token in it stays text.
};

/// One text, cut wherever its author changes. The cuts do not otherwise affect how it is tokenized.
using MarkedText = std::vector<TextPiece>;

inline std::string joined(const MarkedText& pieces) {
  std::string text;
  for (const TextPiece& piece : pieces) text += piece.text;
  return text;
}

}  // namespace slipway
