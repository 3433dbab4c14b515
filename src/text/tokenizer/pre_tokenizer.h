#pragma once

#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "text/tokenizer/definition.h"

namespace slipway::tokenizer {

struct Word {
  std::string_view text;
  bool starts_input = false;  ///< Nothing comes before it, not even an added token.
};

using WordSink = std::function<void(Word)>;

/// Cuts text into the words that are merged one by one, and spells them as the vocabulary does.
class PreTokenizer {
 public:
  explicit PreTokenizer(std::span<const PreTokenizerStep> steps);

  /// Gives `sink` each word, which is never empty and lasts only for that call.
  void cut(Word text, const WordSink& sink) const { cut_from(0, text, sink); }

 private:
  void cut_from(std::size_t step, Word text, const WordSink& sink) const;

  std::vector<std::function<void(Word, const WordSink&)>> steps_;
};

}  // namespace slipway::tokenizer
