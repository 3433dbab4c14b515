#include "text/guessed_ends.h"

#include <fmt/ranges.h>

#include "base/json_text.h"
#include "tensor/side_document.h"

namespace slipway {
namespace {

constexpr const char* guessed_ends_file = "generation_config.json";
constexpr const char* guessed_ends_key = "guessed_eos_token_id";

}  // namespace

void mark_guessed_end_tokens(SideFiles& files, std::span<const Token> tokens) {
  if (tokens.empty()) return;
  SharedBytes& file = files.at(guessed_ends_file);
  const std::string list = fmt::format("[{}]", fmt::join(tokens, ","));
  file = bytes_in_memory(file->name(), with_json_member(read_all(*file), guessed_ends_key, list));
}

std::vector<Token> guessed_end_tokens(const SideFiles& files) {
  std::vector<Token> tokens;
  for (const Field& token : side_document(files, guessed_ends_file)[guessed_ends_key].items()) {
    tokens.push_back(token.id(INT32_MAX));
  }
  return tokens;
}

}  // namespace slipway
