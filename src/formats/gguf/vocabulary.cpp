#include "formats/gguf/vocabulary.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "base/error_context.h"
#include "formats/gguf/vocabulary_added.h"
#include "formats/gguf/vocabulary_import.h"
#include "formats/gguf/vocabulary_scores.h"
#include "formats/gguf/vocabulary_style.h"
#include "text/tokenizer/spelling.h"
#include "text/tokenizer/unicode.h"

namespace slipway {
namespace {

using tokenizer::Definition;

void require(bool condition, std::string_view otherwise) {
  if (!condition) throw Error{Kind::bad_input, "GGUF cannot hold this tokenizer: {}", otherwise};
}

void export_tokens(const Definition& definition, std::size_t rows, GgufVocabulary& vocabulary) {
  vocabulary.tokens = definition.tokens.spellings();
  vocabulary.tokens.resize(rows);
  vocabulary.token_types.assign(rows, GgufVocabulary::normal);
  for (std::size_t id = 0; id < rows; ++id) {
    if (vocabulary.tokens[id].empty()) {
      vocabulary.token_types[id] = GgufVocabulary::unused;
      std::string spelling = fmt::format("[PAD{}]", id);
      while (definition.tokens.find(spelling)) spelling += '_';
      vocabulary.tokens.set(id, spelling);
    } else if (definition.pipeline.byte_fallback && tokenizer::fallback_byte(vocabulary.tokens[id])) {
      vocabulary.token_types[id] = GgufVocabulary::byte;
    }
  }
}

/// These are written beside scores too, which cannot tell apart two merges that make the same token.
StringList export_merges(const Definition& definition) {
  std::size_t bytes = 0;
  for (const tokenizer::Merge& merge : definition.merges) bytes += definition.tokens[merge.result].size() + 1;
  StringList merges;
  merges.reserve(definition.merges.size(), bytes);
  for (const tokenizer::Merge& merge : definition.merges) {
    const std::string_view whole = definition.tokens[merge.result];
    require(!whole.contains(' '), "a merge has a space in it");
    const std::size_t cut = definition.tokens[merge.left].size();
    merges.push_back(whole.substr(0, cut));
    merges.extend_last(" ");
    merges.extend_last(whole.substr(cut));
  }
  return merges;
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

std::string details_of(const Definition& definition, const VocabularyStyle& style, std::string_view of_added) {
  std::string details = fmt::format(R"({{"end_tokens":[{}])", fmt::join(definition.end_tokens, ","));
  if (style.nfc) details += fmt::format(R"(,"nfc":{})", *style.nfc);
  if (style.metaspace) {
    details +=
        fmt::format(R"(,"metaspace":"{}")", tokenizer::Metaspace::scheme_names[std::to_underlying(*style.metaspace)]);
  }
  return details.append(of_added) + '}';
}

/// GGUF has no substitute for a character without a token, and llama.cpp fails where a fallback byte is missing.
void require_every_byte(const Definition& definition) {
  const bool has_bytes = definition.pipeline.byte_fallback;
  if (!has_bytes && !definition.substitute) return;
  for (int byte = 0; byte < 256; ++byte) {
    const std::string alone(1, static_cast<char>(byte));
    // Gemma 2 has a tab in place of "<0x09>".
    if (has_bytes && byte != ' ' && tokenizer::is_ascii(alone.front()) && definition.tokens.find(alone)) continue;
    const std::string spelling = has_bytes ? tokenizer::fallback_spelling(byte) : tokenizer::byte_level_spelling(alone);
    require(definition.tokens.find(spelling).has_value(), fmt::format("it has no token for the byte {:#04x}", byte));
  }
}

void require_round_trip(const Definition& source, const GgufVocabulary& vocabulary) {
  const Definition restored = import_all_but_merges(vocabulary);
  require(restored.tokens == source.tokens && restored.added == source.added, "its tokens would change");
  // Spellings are distinct, so the same spellings are the same tokens.
  const auto is_same = [&](std::string_view text, const tokenizer::Merge& merge) {
    return sides_of_merge(text) == std::pair{source.tokens[merge.left], source.tokens[merge.right]};
  };
  require(std::ranges::equal(vocabulary.merges.items(), source.merges, is_same), "its merges would change");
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
  vocabulary.details = details_of(definition, style, export_added_tokens(definition, vocabulary));
  vocabulary.merges = export_merges(definition);
  if (style.is_sentencepiece()) {
    vocabulary.add_space_prefix = style.add_space_prefix;
    vocabulary.scores = scores_from_merges(definition, rows);
    require_faithful_scores(definition, vocabulary);
  }
  require_round_trip(definition, vocabulary);
  return vocabulary;
}

}  // namespace

GgufVocabulary gguf_vocabulary(const Checkpoint& checkpoint, std::size_t embedding_rows) {
  const Definition definition = tokenizer::read_definition(checkpoint);
  GgufVocabulary vocabulary = within(checkpoint.origin, [&] { return export_vocabulary(definition, embedding_rows); });
  warn_of_unread_flags(definition, vocabulary);
  return vocabulary;
}

}  // namespace slipway
