#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "tensor/checkpoint.h"
#include "text/token.h"
#include "text/tokenizer/token_table.h"

/// A tokenizer as plain data, and the machinery that runs one. The names follow those in tokenizer.json.
namespace slipway::tokenizer {

/// What SentencePiece writes for a space: U+2581.
inline constexpr std::string_view space_mark = "▁";

struct Pattern {
  std::string text;
  bool is_regex = false;  ///< In Oniguruma's syntax.
  bool operator==(const Pattern&) const = default;
};

struct NormalForm {
  bool composed = false;
  bool compatibility = false;
  bool operator==(const NormalForm&) const = default;
};

struct Prepend {
  std::string text;
  bool operator==(const Prepend&) const = default;
};

struct Replace {
  Pattern pattern;
  std::string content;
  bool operator==(const Replace&) const = default;
};

struct BertNormalizer {
  bool clean_text = true;            ///< Control characters go, and white space becomes spaces.
  bool handle_chinese_chars = true;  ///< Each ideograph gets a space on both sides.
  bool strip_accents = true;
  bool lowercase = true;
  bool operator==(const BertNormalizer&) const = default;
};

using NormalizerStep = std::variant<NormalForm, Prepend, Replace, BertNormalizer>;

struct Split {
  enum class Behavior { removed, isolated, merged_with_previous, merged_with_next, contiguous };
  static constexpr std::string_view behavior_names[] = {"Removed", "Isolated", "MergedWithPrevious", "MergedWithNext",
                                                        "Contiguous"};
  Pattern pattern;
  Behavior behavior = Behavior::isolated;
  bool invert = false;
  bool operator==(const Split&) const = default;
};

struct ByteLevel {
  bool add_prefix_space = false;
  bool use_regex = true;
  bool operator==(const ByteLevel&) const = default;
};

struct Digits {
  bool individual = false;
  bool operator==(const Digits&) const = default;
};

struct Metaspace {
  enum class Scheme { never, first, always };
  static constexpr std::string_view scheme_names[] = {"never", "first", "always"};
  std::string replacement{space_mark};
  Scheme prepend = Scheme::always;
  bool split = false;
  bool operator==(const Metaspace&) const = default;
};

/// Cuts at white space, and makes a word of each punctuation mark.
struct BertPreTokenizer {
  bool operator==(const BertPreTokenizer&) const = default;
};

using PreTokenizerStep = std::variant<Split, ByteLevel, Digits, Metaspace, BertPreTokenizer>;

struct WordPiece {
  std::string prefix = "##";  ///< Starts each token that continues a word.
  std::size_t max_word_characters = 100;
  bool operator==(const WordPiece&) const = default;
};

/// How a token's spelling becomes bytes.
struct Decoder {
  bool byte_level = false;
  std::string space;           ///< Stands for a space, unless empty.
  bool byte_fallback = false;  ///< "<0x0A>" is that byte.
  bool strip_leading_space = false;
  bool operator==(const Decoder&) const = default;
};

/// All that does not depend on the vocabulary.
struct Pipeline {
  std::vector<NormalizerStep> normalizers;
  std::vector<PreTokenizerStep> pre_tokenizers;
  bool byte_fallback = false;
  bool ignore_merges = false;  ///< A word that is a token is not merged.
  Decoder decoder;
  std::optional<WordPiece> word_piece;  ///< Takes the place of BPE, and of the decoder.
  bool operator==(const Pipeline&) const = default;
};

/// A token that is found in the text by its spelling, before the text is cut into words.
struct AddedToken {
  Token id = 0;
  bool special = false;
  bool normalized = false;  ///< Sought in the normalized text.
  bool single_word = false;
  bool lstrip = false;
  bool rstrip = false;
  bool operator==(const AddedToken&) const = default;
};

struct Merge {
  Token left = 0;
  Token right = 0;
  Token result = 0;
  bool operator==(const Merge&) const = default;
};

/// Every id in it is below `tokens.size()`.
struct Definition {
  Pipeline pipeline;
  TokenTable tokens;              ///< Distinct UTF-8 spellings, added tokens too.
  std::vector<Merge> merges;      ///< The first has the highest priority.
  std::vector<AddedToken> added;  ///< In order of id.

  /// Stands for a character that has no token, or in WordPiece for a word. Without it such a character is dropped.
  std::optional<Token> substitute;
  bool fuse_substitutes = false;

  std::vector<Token> before_prompt;
  std::vector<Token> after_prompt;
  std::optional<Token> bos;
  std::optional<Token> eos;
  std::optional<Token> unknown;
  std::optional<Token> padding;
  std::vector<Token> end_tokens;  ///< Starts with `eos`.
};

/// The tokenizer that transformers' AutoTokenizer builds from these files, which is not always the one that
/// tokenizer.json describes. Throws bad_input, naming the file and the field.
Definition read_definition(const Checkpoint& checkpoint);

/// Files from which read_definition() gets `definition` back.
SideFiles write_definition(const Definition& definition);

/// One line for an error message, in the words of tokenizer.json.
std::string describe(const Pipeline& pipeline);

}  // namespace slipway::tokenizer
