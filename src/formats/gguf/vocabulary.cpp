#include "formats/gguf/vocabulary.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "base/error_context.h"
#include "base/field.h"
#include "base/progress.h"
#include "formats/gguf/vocabulary_import.h"
#include "formats/gguf/vocabulary_scores.h"
#include "formats/gguf/vocabulary_style.h"
#include "text/tokenizer/spelling.h"
#include "text/tokenizer/token_index.h"

namespace slipway {
namespace {

using tokenizer::AddedToken;
using tokenizer::Definition;

void export_tokens(const Definition& definition, std::size_t rows, GgufVocabulary& vocabulary) {
  const tokenizer::TokenIndex index{definition.tokens};
  const bool has_bytes = definition.pipeline.byte_fallback;
  vocabulary.tokens = definition.tokens;
  vocabulary.tokens.resize(rows);
  for (std::size_t id = 0; std::string& spelling : vocabulary.tokens) {
    const bool is_byte = has_bytes && tokenizer::fallback_byte(spelling);
    vocabulary.token_types.push_back(is_byte ? GgufVocabulary::byte : GgufVocabulary::normal);
    if (spelling.empty()) {
      vocabulary.token_types.back() = GgufVocabulary::unused;
      spelling = fmt::format("[PAD{}]", id);
      while (index.find(spelling)) spelling += '_';
    }
    ++id;
  }
  for (const AddedToken& token : definition.added) {
    const auto special =
        has_bytes && token.id == definition.unknown ? GgufVocabulary::unknown : GgufVocabulary::control;
    vocabulary.token_types[token.id] = token.special ? special : GgufVocabulary::user_defined;
  }
}

void export_roles(const Definition& definition, GgufVocabulary& vocabulary) {
  const std::vector<Token>& ends = definition.end_tokens;
  vocabulary.add_bos = !definition.before_prompt.empty();
  vocabulary.add_eos = !definition.after_prompt.empty();
  vocabulary.bos_id = !definition.bos && *vocabulary.add_bos ? definition.before_prompt.front() : definition.bos;
  vocabulary.eos_id = definition.eos;
  if (ends.size() > 1) vocabulary.eot_id = ends[1];
  if (ends.size() > 2) vocabulary.eom_id = ends[2];
  vocabulary.unknown_id = definition.unknown;
  vocabulary.padding_id = definition.padding;
}

std::string details_of(const Definition& definition, const VocabularyStyle& style) {
  std::vector<std::string> flagged;
  for (const AddedToken& token : definition.added) {
    if (token == AddedToken{.id = token.id, .special = token.special}) continue;
    flagged.push_back(fmt::format(R"({{"id":{},"normalized":{},"single_word":{},"lstrip":{},"rstrip":{}}})", token.id,
                                  token.normalized, token.single_word, token.lstrip, token.rstrip));
  }
  std::string details = fmt::format(R"({{"end_tokens":[{}])", fmt::join(definition.end_tokens, ","));
  if (style.nfc) details += fmt::format(R"(,"nfc":{})", *style.nfc);
  if (style.metaspace) {
    details +=
        fmt::format(R"(,"metaspace":"{}")", tokenizer::Metaspace::scheme_names[std::to_underlying(*style.metaspace)]);
  }
  if (!flagged.empty()) details += fmt::format(R"(,"added_tokens":[{}])", fmt::join(flagged, ","));
  return details + '}';
}

void require(bool condition, std::string_view otherwise) {
  if (!condition) throw Error{Kind::bad_input, "GGUF cannot hold this tokenizer: {}", otherwise};
}

/// GGUF has no substitute for a character without a token, and llama.cpp fails where a fallback byte is missing.
void require_every_byte(const Definition& definition) {
  const bool has_bytes = definition.pipeline.byte_fallback;
  if (!has_bytes && !definition.substitute) return;
  const tokenizer::TokenIndex index{definition.tokens};
  for (int byte = 0; byte < 256; ++byte) {
    const std::string spelling = has_bytes ? tokenizer::fallback_spelling(byte)
                                           : tokenizer::byte_level_spelling(std::string(1, static_cast<char>(byte)));
    require(index.find(spelling).has_value(), fmt::format("it has no token for the byte {:#04x}", byte));
  }
}

void require_round_trip(const Definition& source, const GgufVocabulary& vocabulary) {
  const Definition restored = import_vocabulary(vocabulary);
  require(restored.tokens == source.tokens && restored.added == source.added, "its tokens would change");
  require(restored.merges == source.merges, "its merges would change");
  require(restored.before_prompt == source.before_prompt && restored.after_prompt == source.after_prompt,
          "its post_processor adds something other than one BOS before the text and one EOS after it");
}

GgufVocabulary export_vocabulary(const Definition& definition, std::size_t rows) {
  if (definition.tokens.size() > rows) {
    throw Error{Kind::bad_input,
                "the tokenizer has {} tokens but the embedding has only {} rows; use the tokenizer that the model was "
                "trained with, or call resize_token_embeddings before saving",
                format_count(definition.tokens.size()), format_count(rows)};
  }
  require(rows <= tokenizer::max_tokens, fmt::format("the embedding has over {} rows", tokenizer::max_tokens));
  const VocabularyStyle style = style_of(definition.pipeline);
  require_every_byte(definition);

  GgufVocabulary vocabulary{.model = style.model, .pre_tokenizer = style.pre_tokenizer};
  export_tokens(definition, rows, vocabulary);
  export_roles(definition, vocabulary);
  vocabulary.details = details_of(definition, style);
  // These are written beside scores too, which cannot tell apart two merges that make the same token.
  for (const tokenizer::Merge& merge : definition.merges) {
    require(!definition.tokens[merge.result].contains(' '), "a merge has a space in it");
    vocabulary.merges.push_back(definition.tokens[merge.left] + ' ' + definition.tokens[merge.right]);
  }
  if (style.is_sentencepiece()) {
    vocabulary.add_space_prefix = style.add_space_prefix;
    vocabulary.scores = scores_from_merges(definition, rows);
    require_faithful_scores(definition, vocabulary);
  }
  require_round_trip(definition, vocabulary);
  return vocabulary;
}

void warn_of_flags(const Definition& definition) {
  std::vector<std::string> spellings;
  for (const AddedToken& token : definition.added) {
    if (token.lstrip || token.rstrip || token.single_word) {
      spellings.push_back(json_quoted(definition.tokens[token.id]));
    }
  }
  if (spellings.empty()) return;
  log_info("warning: llama.cpp does not read lstrip, rstrip or single_word, so it may cut the text around {} otherwise",
           format_list(spellings));
}

}  // namespace

GgufVocabulary gguf_vocabulary(const Checkpoint& checkpoint, std::size_t embedding_rows) {
  const Definition definition = tokenizer::read_definition(checkpoint);
  GgufVocabulary vocabulary = within(checkpoint.origin, [&] { return export_vocabulary(definition, embedding_rows); });
  warn_of_flags(definition);
  return vocabulary;
}

}  // namespace slipway
