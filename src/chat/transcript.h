#pragma once

#include <span>
#include <vector>

#include "text/tokenizer.h"

namespace slipway {

/// A formatted conversation, in the parts that are cut by different rules.
struct Transcript {
  MarkedText memory;
  std::vector<MarkedText> messages;  ///< The prompt, then the history from its oldest message on.
  bool cut_by_message = false;

  /// The memory, and the messages from this one on.
  MarkedText text_from(std::size_t first_message) const;
};

/// Sequences that begin alike.
struct ForkedTokens {
  std::vector<Token> context;  ///< Starts with the tokenizer's opening tokens, or with a BOS that the text spells.
  std::vector<std::vector<Token>> endings;
};

/// Tokenizes the transcript followed by each of `endings`, as one text. If the longest is over `max_tokens`, cuts the
/// transcript once for all: the memory keeps at most half of them and loses its end, and the messages lose their start.
/// No cut splits a character. The opening tokens and the endings stay whole even if they do not fit. Room is left for
/// `closing_tokens` that the caller adds to each.
ForkedTokens fit_transcript(const Transcript& transcript, std::span<const MarkedText> endings,
                            const Tokenizer& tokenizer, std::size_t max_tokens, std::size_t closing_tokens = 0);

}  // namespace slipway
