#include "formats/gguf/vocabulary_import.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/field.h"
#include "formats/gguf/vocabulary_added.h"
#include "formats/gguf/vocabulary_scores.h"
#include "formats/gguf/vocabulary_style.h"
#include "text/guessed_ends.h"
#include "text/tokenizer/merges.h"
#include "text/tokenizer/unicode.h"

namespace slipway {
namespace {

using tokenizer::AddedToken;
using tokenizer::Definition;

/// Above all that the files of a tokenizer may list together.
constexpr std::size_t max_listed_ends = 4096;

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

tokenizer::TokenTable read_tokens(const GgufVocabulary& vocabulary) {
  const std::size_t count = vocabulary.tokens.size();
  if (count == 0 || count > tokenizer::max_tokens) {
    throw Error{Kind::bad_input, "tokenizer.ggml.tokens must have from 1 to {} tokens", tokenizer::max_tokens};
  }
  if (!vocabulary.token_types.empty() && vocabulary.token_types.size() != count) {
    throw Error{Kind::bad_input, "tokenizer.ggml.token_type has {} entries for {} tokens",
                vocabulary.token_types.size(), count};
  }
  StringList spellings = vocabulary.tokens;
  std::size_t used = 0;
  for (Token id = 0; std::cmp_less(id, count); ++id) {
    if (vocabulary.type_of(id) == GgufVocabulary::unused) spellings.set(id, "");
    if (!spellings[id].empty()) used = id + 1;
    if (tokenizer::find_invalid_utf8(spellings[id])) {
      throw Error{Kind::bad_input, "token {} of tokenizer.ggml.tokens is not valid UTF-8", id};
    }
  }
  spellings.resize(used);
  tokenizer::TokenTable tokens{std::move(spellings)};
  if (const auto id = tokens.repeated()) {
    throw Error{Kind::bad_input, "tokenizer.ggml.tokens has {} twice", json_quoted(tokens[*id])};
  }
  return tokens;
}

std::vector<tokenizer::Merge> read_merges(const GgufVocabulary& vocabulary, const tokenizer::TokenTable& tokens) {
  std::vector<tokenizer::Merge> merges;
  merges.reserve(vocabulary.merges.size());
  for (const std::string_view merge : vocabulary.merges.items()) {
    const auto [left, right] = sides_of_merge(merge);
    if (!tokenizer::append_merge(tokens, left, right, merges)) {
      throw Error{Kind::bad_input, "the merge {} in tokenizer.ggml.merges does not join two tokens into a third",
                  json_quoted(merge)};
    }
  }
  return merges;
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
  for (const Field& end : details["end_tokens"].items(max_listed_ends)) {
    add_end(end.id(definition.tokens.size()));
  }
  for (const AddedToken& token : definition.added) {
    if (!details && std::ranges::contains(customary_end_tokens, definition.tokens[token.id])) add_end(token.id);
  }
  if (!ends.empty()) definition.eos = ends.front();
}

/// The tokenizer that the metadata describes, without its padding. Checks every field, and throws bad_input.
Definition import_vocabulary(const GgufVocabulary& vocabulary) {
  Definition definition = import_all_but_merges(vocabulary);
  const bool by_score = definition.pipeline.byte_fallback && vocabulary.merges.empty() && vocabulary.details.empty();
  definition.merges =
      by_score ? merges_from_scores(vocabulary, definition.tokens) : read_merges(vocabulary, definition.tokens);
  return definition;
}

}  // namespace

std::pair<std::string_view, std::string_view> sides_of_merge(std::string_view merge) {
  const std::size_t space = merge.find(' ', 1);
  if (space == std::string_view::npos) return {merge, {}};
  return {merge.substr(0, space), merge.substr(space + 1)};
}

Definition import_all_but_merges(const GgufVocabulary& vocabulary) {
  constexpr const char* details_key = "slipway.tokenizer";
  const Field details =
      vocabulary.details.empty() ? Field{details_key, nullptr} : Field::parse(details_key, vocabulary.details);
  const VocabularyStyle style = read_style(vocabulary, details);
  Definition definition{.pipeline = pipeline_of(style), .tokens = read_tokens(vocabulary)};
  import_added_tokens(vocabulary, details, definition);
  read_roles(vocabulary, details, definition);
  if (definition.bos && vocabulary.add_bos.value_or(adds_bos_by_default(style))) {
    definition.before_prompt = {*definition.bos};
  }
  if (definition.eos && vocabulary.add_eos.value_or(false)) definition.after_prompt = {*definition.eos};
  return definition;
}

SideFiles tokenizer_files(const GgufVocabulary& vocabulary) {
  const Definition definition = import_vocabulary(vocabulary);
  SideFiles files = write_definition(definition);
  if (vocabulary.details.empty()) {
    std::vector<Token> guessed = definition.end_tokens;
    for (const auto& stated : {vocabulary.eos_id, vocabulary.eot_id, vocabulary.eom_id}) {
      if (stated) std::erase(guessed, *stated);
    }
    mark_guessed_end_tokens(files, guessed);
  }
  return files;
}

}  // namespace slipway
