#include "text/tokenizer.h"

#include <algorithm>
#include <utility>

#include "base/error_context.h"
#include "text/tokenizer/added_tokens.h"
#include "text/tokenizer/bpe.h"
#include "text/tokenizer/normalizer.h"
#include "text/tokenizer/pre_tokenizer.h"
#include "text/tokenizer/spelling.h"
#include "text/tokenizer/unicode.h"
#include "text/tokenizer/word_piece.h"

namespace slipway {

struct Tokenizer::State {
  explicit State(tokenizer::Definition read) : definition{std::move(read)} {
    if (const auto& settings = definition.pipeline.word_piece) word_piece.emplace(definition, *settings);
    for (const std::string_view spelling : definition.tokens.spellings().items()) pieces.push_back(decoded(spelling));
    for (const tokenizer::AddedToken& token : definition.added) {
      const std::string written{definition.tokens[token.id]};
      const std::string spelling = token.normalized ? normalizer.normalize(written) : written;
      (token.normalized ? in_normalized_text : in_raw_text).add(spelling, token);
      pieces.set(token.id, token.special ? written : decoded(spelling));
    }
  }

  std::string decoded(std::string_view spelling) const {
    const auto& settings = definition.pipeline.word_piece;
    if (!settings || spelling.empty()) return decode_spelling(spelling, definition.pipeline.decoder);
    if (spelling.starts_with(settings->prefix)) return std::string{spelling.substr(settings->prefix.size())};
    return std::string{" "}.append(spelling);
  }

  /// `text` has no added token left but the normalized ones.
  void encode_normalized(const tokenizer::TracedText& text, bool starts_input, std::vector<Token>& tokens) const {
    for (const auto& [range, token] : in_normalized_text.cut(text)) {
      if (token) {
        tokens.push_back(*token);
        continue;
      }
      const bool literal = text.touches_literal(range);
      pre_tokenizer.cut({range.of(text.text()), starts_input && range.begin == 0}, [&](tokenizer::Word word) {
        word_piece ? word_piece->encode(word.text, literal, tokens) : bpe.encode(word.text, literal, tokens);
      });
    }
  }

  bool holds(Token token) const { return token >= 0 && std::cmp_less(token, pieces.size()); }

  tokenizer::Definition definition;
  tokenizer::Normalizer normalizer{definition.pipeline.normalizers};
  tokenizer::PreTokenizer pre_tokenizer{definition.pipeline.pre_tokenizers};
  tokenizer::Bpe bpe{definition, definition.merges};
  std::optional<tokenizer::WordPieceEncoder> word_piece;
  tokenizer::AddedTokenFinder in_raw_text;
  tokenizer::AddedTokenFinder in_normalized_text;
  StringList pieces;
};

Tokenizer Tokenizer::load(const Checkpoint& checkpoint) {
  tokenizer::Definition definition = tokenizer::read_definition(checkpoint);
  const auto file = checkpoint.files.find("tokenizer.json");
  Tokenizer loaded;
  loaded.state_ = within(file != checkpoint.files.end() ? file->second->name() : checkpoint.origin,
                         [&] { return std::make_shared<const State>(std::move(definition)); });
  return loaded;
}

std::size_t Tokenizer::size() const { return state_->pieces.size(); }

std::vector<Token> Tokenizer::encode(const MarkedText& text) const {
  tokenizer::TracedText whole;
  for (const TextPiece& piece : text) whole.append(piece.text, piece.literal);
  if (const auto offset = tokenizer::find_invalid_utf8(whole.text())) {
    throw Error{Kind::bad_input, "the text is not valid UTF-8: byte {:#04x} at offset {}; convert it to UTF-8",
                static_cast<unsigned char>(whole.text()[*offset]), *offset};
  }
  std::vector<Token> tokens;
  for (const auto& [range, token] : state_->in_raw_text.cut(whole)) {
    if (token) {
      tokens.push_back(*token);
    } else {
      state_->encode_normalized(state_->normalizer.normalize(whole.slice(range)), range.begin == 0, tokens);
    }
  }
  return tokens;
}

std::vector<Token> Tokenizer::encode(std::string_view text) const { return encode(MarkedText{{std::string{text}}}); }

std::vector<Token> Tokenizer::with_special_tokens(std::vector<Token> tokens) const {
  const std::vector<Token>& before = state_->definition.before_prompt;
  const std::vector<Token>& after = state_->definition.after_prompt;
  const bool opened = tokens.size() >= before.size() && std::equal(before.begin(), before.end(), tokens.begin());
  const bool closed = tokens.size() >= after.size() && std::equal(after.rbegin(), after.rend(), tokens.rbegin());
  if (!opened) tokens.insert(tokens.begin(), before.begin(), before.end());
  if (!closed) tokens.insert(tokens.end(), after.begin(), after.end());
  return tokens;
}

std::span<const Token> Tokenizer::opening() const { return state_->definition.before_prompt; }

std::span<const Token> Tokenizer::closing() const { return state_->definition.after_prompt; }

std::string_view Tokenizer::piece(Token token) const {
  return state_->holds(token) ? state_->pieces[token] : std::string_view{};
}

bool Tokenizer::strips_leading_space() const { return state_->definition.pipeline.decoder.strip_leading_space; }

bool Tokenizer::is_special(Token token) const { return state_->holds(token) && state_->bpe.is_special(token); }

std::optional<Token> Tokenizer::bos() const { return state_->definition.bos; }

std::optional<Token> Tokenizer::eos() const { return state_->definition.eos; }

std::span<const Token> Tokenizer::end_tokens() const { return state_->definition.end_tokens; }

}  // namespace slipway
