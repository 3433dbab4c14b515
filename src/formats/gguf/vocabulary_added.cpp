#include "formats/gguf/vocabulary_added.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "base/format.h"
#include "base/progress.h"
#include "base/strings.h"

namespace slipway {
namespace {

using tokenizer::AddedToken;
using tokenizer::Definition;

/// In a model named like Phi-3, llama.cpp strips the white space after every added token but these.
constexpr std::string_view unstripped_in_phi3[] = {"<unk>", "<s>", "<|endoftext|>"};

bool is_named_like_phi3(std::string_view model_name) {
  const std::string name = ascii_lowered(model_name);
  return name.contains("phi3") || name.contains("phi-3");
}

bool is_stripped_in_phi3(std::string_view spelling) { return !std::ranges::contains(unstripped_in_phi3, spelling); }

bool strips_like_phi3(const Definition& definition) {
  const auto is_token = [&](std::string_view spelling) { return definition.tokens.find(spelling).has_value(); };
  // llama.cpp fails to load such a model if it lacks one of the four.
  return is_token("</s>") && std::ranges::all_of(unstripped_in_phi3, is_token) &&
         std::ranges::any_of(definition.added, &AddedToken::rstrip) &&
         std::ranges::all_of(definition.added, [&](const AddedToken& token) {
           return token.rstrip == is_stripped_in_phi3(definition.tokens[token.id]);
         });
}

/// llama.cpp prints a user-defined token as it is spelled, so Gemma's runs of spaces would come out as space marks. As
/// normal tokens they come out as spaces, and merging makes them as it does in transformers.
std::vector<Token> better_typed_normal(const Definition& definition) {
  if (definition.pipeline.decoder.space.empty()) return {};
  std::vector<bool> merged(definition.tokens.size());
  for (const tokenizer::Merge& merge : definition.merges) merged[merge.result] = true;
  std::vector<Token> ids;
  for (const AddedToken& token : definition.added) {
    if (!token.special && merged[token.id] && definition.tokens[token.id].contains(tokenizer::space_mark)) {
      ids.push_back(token.id);
    }
  }
  return ids;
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

}  // namespace

std::string export_added_tokens(const Definition& definition, GgufVocabulary& vocabulary) {
  std::vector<std::string> flagged;
  for (const AddedToken& token : definition.added) {
    const bool is_unknown = definition.pipeline.byte_fallback && token.id == definition.unknown;
    const auto special = is_unknown ? GgufVocabulary::unknown : GgufVocabulary::control;
    vocabulary.token_types[token.id] = token.special ? special : GgufVocabulary::user_defined;
    if (token == AddedToken{.id = token.id, .special = token.special}) continue;
    flagged.push_back(fmt::format(R"({{"id":{},"normalized":{},"single_word":{},"lstrip":{},"rstrip":{}}})", token.id,
                                  token.normalized, token.single_word, token.lstrip, token.rstrip));
  }
  const std::vector<Token> normal = better_typed_normal(definition);
  for (const Token id : normal) vocabulary.token_types[id] = GgufVocabulary::normal;
  if (strips_like_phi3(definition)) vocabulary.model_name = "phi3";

  std::string members;
  if (!flagged.empty()) members += fmt::format(R"(,"added_tokens":[{}])", fmt::join(flagged, ","));
  if (!normal.empty()) members += fmt::format(R"(,"also_added":[{}])", fmt::join(normal, ","));
  return members;
}

void import_added_tokens(const GgufVocabulary& vocabulary, const Field& details, Definition& definition) {
  std::vector<bool> also_added(definition.tokens.size());
  for (const Field& id : details["also_added"].items()) also_added[id.id(also_added.size())] = true;
  const bool strips = !details && is_named_like_phi3(vocabulary.model_name);
  for (Token id = 0; id < std::ssize(definition.tokens); ++id) {
    const auto type = vocabulary.type_of(id);
    const bool special = type == GgufVocabulary::control || type == GgufVocabulary::unknown;
    if ((special || type == GgufVocabulary::user_defined || also_added[id]) && !definition.tokens[id].empty()) {
      definition.added.push_back(
          {.id = id, .special = special, .rstrip = strips && is_stripped_in_phi3(definition.tokens[id])});
    }
  }
  read_flags(details, definition.added);
}

void warn_of_unread_flags(const Definition& definition, const GgufVocabulary& vocabulary) {
  const bool strips = is_named_like_phi3(vocabulary.model_name);
  std::vector<std::string> spellings;
  for (const AddedToken& token : definition.added) {
    if (token.lstrip || (token.rstrip && !strips) || token.single_word) {
      spellings.push_back(json_quoted(definition.tokens[token.id]));
    }
  }
  if (spellings.empty()) return;
  log_info("warning: llama.cpp does not read lstrip, rstrip or single_word, so it may cut the text around {} otherwise",
           format_list(spellings));
}

}  // namespace slipway
