#include <openssl/evp.h>

#include <algorithm>
#include <utility>

#include "base/error_context.h"
#include "text/tokenizer/merges.h"
#include "text/tokenizer/pipelines.h"
#include "text/tokenizer/readers.h"
#include "text/tokenizer/spelling.h"

namespace slipway::tokenizer {
namespace {

/// Those of a file that lists none.
constexpr std::string_view first_tekken_specials[] = {"<unk>",
                                                      "<s>",
                                                      "</s>",
                                                      "[INST]",
                                                      "[/INST]",
                                                      "[AVAILABLE_TOOLS]",
                                                      "[/AVAILABLE_TOOLS]",
                                                      "[TOOL_RESULTS]",
                                                      "[/TOOL_RESULTS]",
                                                      "[TOOL_CALLS]",
                                                      "[IMG]",
                                                      "<pad>",
                                                      "[IMG_BREAK]",
                                                      "[IMG_END]",
                                                      "[PREFIX]",
                                                      "[MIDDLE]",
                                                      "[SUFFIX]",
                                                      "[SYSTEM_PROMPT]",
                                                      "[/SYSTEM_PROMPT]",
                                                      "[TOOL_CONTENT]"};

std::string base64_bytes(const Field& field) {
  const std::string& text = field.text();
  std::string bytes(text.size(), '\0');
  const int size = EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                                   reinterpret_cast<const unsigned char*>(text.data()), static_cast<int>(text.size()));
  if (size <= 0) field.must_be("bytes in base64");
  bytes.resize(size - (text.ends_with("==") ? 2 : text.ends_with('=') ? 1 : 0));  // OpenSSL decodes padding as zeros.
  return bytes;
}

/// They take the first ids.
StringList tekken_specials(const Field& document) {
  StringList spellings;
  const std::vector<Field> listed = document["special_tokens"].items(max_tokens);
  if (!document["special_tokens"]) {
    for (const std::string_view spelling : first_tekken_specials) spellings.push_back(spelling);
  }
  spellings.resize(spellings.size() + listed.size());
  for (const Field& token : listed) {
    const Token id = token["rank"].id(listed.size());
    if (!spellings[id].empty()) token["rank"].fail(fmt::format("is also that of {}", json_quoted(spellings[id])));
    spellings.set(id, token["token_str"].text());
  }
  const auto count = document["config"]["default_num_special_tokens"].optional_integer(spellings.size(), max_tokens);
  while (std::ssize(spellings) < count.value_or(0)) spellings.push_back(fmt::format("<SPECIAL_{}>", spellings.size()));
  return spellings;
}

}  // namespace

Definition read_tekken(const ByteSource& file) {
  const Field document = Field::parse(file.name(), read_all(file));
  StringList spellings = tekken_specials(document);
  const auto specials = static_cast<Token>(spellings.size());
  const auto size = document["config"]["default_vocab_size"].optional_integer(specials + 1, max_tokens);
  for (const Field& token : document["vocab"].items(max_tokens - specials)) {
    if (std::ssize(spellings) == size) break;
    spellings.push_back(byte_level_spelling(base64_bytes(token["token_bytes"])));
  }
  if (std::ssize(spellings) == specials) document["vocab"].fail("has no tokens");

  Definition definition{.pipeline = byte_level_pipeline(read_regex(document["config"]["pattern"]).text),
                        .tokens = TokenTable{std::move(spellings)}};
  const TokenTable& tokens = definition.tokens;
  if (const auto id = tokens.repeated()) document.fail(fmt::format("has the token {} twice", json_quoted(tokens[*id])));
  definition.pipeline.ignore_merges = true;
  definition.merges =
      within(file.name(), [&] { return possible_merges(tokens, [&](Token id) { return id >= specials; }); });
  std::ranges::sort(definition.merges, {}, [](const Merge& merge) { return std::pair{merge.result, merge.left}; });
  for (Token id = 0; id < specials; ++id) definition.added.push_back({.id = id, .special = true});
  definition.bos = tokens.find("<s>");
  definition.eos = tokens.find("</s>");
  definition.unknown = tokens.find("<unk>");
  definition.padding = tokens.find("<pad>");
  return definition;
}

}  // namespace slipway::tokenizer
