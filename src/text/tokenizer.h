#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tensor/checkpoint.h"
#include "text/marked_text.h"
#include "text/token.h"

namespace slipway {

/// Turns text into tokens and back, exactly as transformers does. Immutable, cheap to copy, and safe to use from many
/// threads.
class Tokenizer {
 public:
  /// Reads the files that has_tokenizer() looks for, with the special tokens that tokenizer_config.json,
  /// special_tokens_map.json, generation_config.json and config.json name. Throws bad_input, naming any component that
  /// is not supported.
  static Tokenizer load(const Checkpoint& checkpoint);

  /// One more than the highest id. A model's embedding may have more rows.
  std::size_t size() const;

  /// Adds no token. Special tokens' spellings are parsed, except where they touch a literal piece.
  std::vector<Token> encode(const MarkedText& text) const;
  std::vector<Token> encode(std::string_view text) const;

  /// Adds what the tokenizer puts around a raw prompt, such as BOS, unless it is already there.
  std::vector<Token> with_special_tokens(std::vector<Token> tokens) const;
  /// What that puts before a text, and after it.
  std::span<const Token> opening() const;
  std::span<const Token> closing() const;

  /// The bytes that a token adds to a text, which need not be whole UTF-8. A special token gives its spelling, and an
  /// id beyond size() gives nothing.
  std::string_view piece(Token token) const;

  /// Whether decoding drops one space from the very start of a text, as SentencePiece's does.
  bool strips_leading_space() const;

  bool is_special(Token token) const;
  std::optional<Token> bos() const;
  std::optional<Token> eos() const;

  /// Every token that ends generation.
  std::span<const Token> end_tokens() const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

/// Whether there is a tokenizer.json, a tokenizer.model, a tekken.json, a vocab.txt, or a vocab.json with merges.txt.
/// It need not be one that is supported.
bool has_tokenizer(const SideFiles& files);
bool has_tokenizer(std::span<const std::string> file_names);

/// The checkpoint's side files, for a program that reads only tokenizer.json. If the tokenizer is in other files, this
/// adds a tokenizer.json and makes tokenizer_config.json agree with it, or throws as Tokenizer::load() does.
SideFiles portable_tokenizer_files(const Checkpoint& checkpoint);

}  // namespace slipway
