#include "formats/gguf/vocabulary_import.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/field.h"
#include "formats/gguf/vocabulary_scores.h"
#include "formats/gguf/vocabulary_style.h"
#include "text/tokenizer/token_index.h"
#include "text/tokenizer/unicode.h"

namespace slipway {
namespace {

using tokenizer::AddedToken;
using tokenizer::Definition;

/// Other tools list no end tokens, since llama.cpp knows these by their spelling.
constexpr std::string_view customary_end_tokens[] = {"<|eot_id|>",    "<|eom_id|>",      "<|im_end|>",   "<|end|>",
                                                     "<|endoftext|>", "<|end_of_text|>", "<end_of_turn>"};

VocabularyStyle read_style(const GgufVocabulary& vocabulary, const Field& details) {
  VocabularyStyle style{vocabulary.model, vocabulary.pre_tokenizer};
  style.add_space_prefix = vocabulary.add_space_prefix.value_or(true);
  if (details["nfc"]) style.nfc = details["nfc"].flag(false);
  if (details["metaspace"]) {
    style.metaspace = details["metaspace"].choice<tokenizer::Metaspace::Scheme>(tokenizer::Metaspace::scheme_names);
  }
  return style;
}

void read_tokens(const GgufVocabulary& vocabulary, Definition& definition) {
  const std::size_t count = vocabulary.tokens.size();
  if (count == 0 || count > tokenizer::max_tokens) {
    throw Error{Kind::bad_input, "tokenizer.ggml.tokens must have from 1 to {} tokens", tokenizer::max_tokens};
  }
  if (!vocabulary.token_types.empty() && vocabulary.token_types.size() != count) {
    throw Error{Kind::bad_input, "tokenizer.ggml.token_type has {} entries for {} tokens",
                vocabulary.token_types.size(), count};
  }
  const tokenizer::TokenIndex index{vocabulary.tokens};
  for (Token id = 0; std::cmp_less(id, count); ++id) {
    const std::string& spelling = vocabulary.tokens[id];
    const auto type = vocabulary.type_of(id);
    if (type == GgufVocabulary::unused || spelling.empty()) continue;
    if (tokenizer::find_invalid_utf8(spelling)) {
      throw Error{Kind::bad_input, "token {} of tokenizer.ggml.tokens is not valid UTF-8", id};
    }
    if (index.find(spelling) != id) {
      throw Error{Kind::bad_input, "tokenizer.ggml.tokens has {} twice", json_quoted(spelling)};
    }
    definition.tokens.resize(id);
    definition.tokens.push_back(spelling);
    const bool special = type == GgufVocabulary::control || type == GgufVocabulary::unknown;
    if (special || type == GgufVocabulary::user_defined) definition.added.push_back({.id = id, .special = special});
  }
}

std::vector<tokenizer::Merge> read_merges(const GgufVocabulary& vocabulary, const Definition& definition) {
  const tokenizer::TokenIndex index{definition.tokens};
  std::vector<tokenizer::Merge> merges;
  for (const std::string& merge : vocabulary.merges) {
    const std::size_t space = std::min(merge.find(' ', 1), merge.size());
    const std::string_view first = std::string_view{merge}.substr(0, space);
    const std::string_view second = std::string_view{merge}.substr(std::min(space + 1, merge.size()));
    const auto left = index.find(first);
    const auto right = index.find(second);
    const auto result = index.find(std::string{first}.append(second));
    if (!left || !right || !result) {
      throw Error{Kind::bad_input, "the merge {} in tokenizer.ggml.merges does not join two tokens into a third",
                  json_quoted(merge)};
    }
    merges.push_back({*left, *right, *result});
  }
  return merges;
}

void read_flags(const Field& details, std::vector<AddedToken>& added) {
  for (const Field& flags : details["added_tokens"].items()) {
    const std::int64_t id = flags["id"].integer();
    const auto token = std::ranges::lower_bound(added, id, {}, &AddedToken::id);
    if (token == added.end() || token->id != id) flags["id"].fail("is not an added token");
    token->normalized = flags["normalized"].flag(false);
    token->single_word = flags["single_word"].flag(false);
    token->lstrip = flags["lstrip"].flag(false);
    token->rstrip = flags["rstrip"].flag(false);
  }
}

void read_roles(const GgufVocabulary& vocabulary, const Field& details, Definition& definition) {
  const auto checked = [&](std::string_view role, std::optional<Token> id) -> std::optional<Token> {
    if (id && (*id < 0 || *id >= std::ssize(vocabulary.tokens))) {
      throw Error{Kind::bad_input, "tokenizer.ggml.{}_token_id is {}, but there are {} tokens", role, *id,
                  vocabulary.tokens.size()};
    }
    return id && *id < std::ssize(definition.tokens) ? id : std::nullopt;
  };
  definition.bos = checked("bos", vocabulary.bos_id);
  definition.unknown = checked("unknown", vocabulary.unknown_id);
  definition.padding = checked("padding", vocabulary.padding_id);

  std::vector<Token>& ends = definition.end_tokens;
  const auto add_end = [&](std::optional<Token> id) {
    if (id && !std::ranges::contains(ends, *id)) ends.push_back(*id);
  };
  add_end(checked("eos", vocabulary.eos_id));
  add_end(checked("eot", vocabulary.eot_id));
  add_end(checked("eom", vocabulary.eom_id));
  for (const Field& end : details["end_tokens"].items()) add_end(end.id(definition.tokens.size()));
  for (const AddedToken& token : definition.added) {
    if (!details && std::ranges::contains(customary_end_tokens, definition.tokens[token.id])) add_end(token.id);
  }
  if (!ends.empty()) definition.eos = ends.front();
}

}  // namespace

Definition import_vocabulary(const GgufVocabulary& vocabulary) {
  constexpr const char* details_key = "slipway.tokenizer";
  const Field details =
      vocabulary.details.empty() ? Field{details_key, nullptr} : Field::parse(details_key, vocabulary.details);
  const VocabularyStyle style = read_style(vocabulary, details);
  Definition definition{.pipeline = pipeline_of(style)};
  read_tokens(vocabulary, definition);
  read_flags(details, definition.added);
  read_roles(vocabulary, details, definition);
  const bool by_score = style.is_sentencepiece() && vocabulary.merges.empty() && !details;
  definition.merges = by_score ? merges_from_scores(vocabulary) : read_merges(vocabulary, definition);
  if (definition.bos && vocabulary.add_bos.value_or(adds_bos_by_default(style))) {
    definition.before_prompt = {*definition.bos};
  }
  if (definition.eos && vocabulary.add_eos.value_or(false)) definition.after_prompt = {*definition.eos};
  return definition;
}

SideFiles tokenizer_files(const GgufVocabulary& vocabulary) { return write_definition(import_vocabulary(vocabulary)); }

}  // namespace slipway
