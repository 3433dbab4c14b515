#pragma once

#include <vector>

#include "engine/logits_model.h"

namespace slipway {

/// A text and conversations as a model reads them.
struct Corpus {
  std::vector<Token> prefix;  ///< What goes before every passage of plain text, such as BOS.
  std::vector<std::vector<Token>> sections;
  std::vector<std::vector<Token>> conversations;  ///< Through the chat template.
};

/// A passage in which every token is scored on predicting the one after it.
struct ScoredPassage {
  Passage passage;
  Token following = 0;  ///< What comes after the last token.
  bool is_chat = false;

  Token target(std::size_t position) const {
    return position + 1 < passage.tokens.size() ? passage.tokens[position + 1] : following;
  }
};

/// Positions matter most far into a text, so the first passage is longer than the others.
inline constexpr std::size_t first_passage_tokens = 640;
inline constexpr std::size_t passage_tokens = 224;

/// Cuts passages that fit the context and have `tokens` tokens in all, or fewer if the corpus runs out. Up to a quarter
/// are from conversations. The sections take turns, so that a small sample still has every kind of text.
std::vector<ScoredPassage> cut_passages(const Corpus& corpus, std::size_t tokens, std::size_t context_length);

}  // namespace slipway
