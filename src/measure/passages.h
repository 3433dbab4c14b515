#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "engine/logits_model.h"
#include "text/tokenizer.h"

namespace slipway {

/// A text and conversations as a model reads them.
struct Corpus {
  std::vector<Token> prefix;  ///< What goes before every passage of plain text, such as BOS.
  std::vector<std::vector<Token>> sections;
  std::vector<std::vector<Token>> conversations;  ///< Through the chat template.
};

/// What a tokenizer puts before a raw prompt.
std::vector<Token> prompt_prefix(const Tokenizer& tokenizer);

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

/// Throws bad_input, naming the text, if a token is beyond the model's vocabulary.
void require_vocabulary(std::span<const ScoredPassage> passages, std::size_t vocabulary_size,
                        std::string_view text_name);

/// Neighbouring tokens are not independent observations, but runs of this many are taken to be.
inline constexpr std::size_t correlated_tokens = 32;

/// Passages that a model runs together: its weights are read once a round, and a round's activations are held at once.
struct Round {
  std::vector<Passage> passages;
  std::size_t tokens = 0;
};

std::vector<Round> in_rounds(std::span<const ScoredPassage> passages);

/// How many rows of logits to ask a model for at a time.
std::size_t logit_rows_at_once(std::size_t vocabulary_size);

}  // namespace slipway
