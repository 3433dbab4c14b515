#include <algorithm>
#include <utility>

#include "base/json_text.h"
#include "text/tokenizer.h"
#include "text/tokenizer/definition.h"

namespace slipway {
namespace {

bool holds_vocabulary(const auto& holds) {
  return holds("tokenizer.json") || holds("tokenizer.model") || holds("tekken.json") || holds("vocab.txt") ||
         (holds("vocab.json") && holds("merges.txt"));
}

/// The class stays as it is named, since other programs choose their pipeline by it too.
std::string with_settings(std::string settings, std::string_view generated) {
  const bool has_class = std::ranges::contains(json_members(settings), "tokenizer_class", &JsonMember::key);
  for (const JsonMember& member : json_members(generated)) {
    if (has_class && member.key() == "tokenizer_class") continue;
    settings = with_json_member(settings, member.key(), member.value);
  }
  return settings;
}

}  // namespace

bool has_tokenizer(const SideFiles& files) {
  return holds_vocabulary([&](std::string_view name) { return files.contains(name); });
}

bool has_tokenizer(std::span<const std::string> file_names) {
  return holds_vocabulary([&](std::string_view name) { return std::ranges::contains(file_names, name); });
}

SideFiles portable_tokenizer_files(const Checkpoint& checkpoint) {
  SideFiles files = checkpoint.files;
  if (files.contains("tokenizer.json") || !has_tokenizer(files)) return files;
  const SideFiles generated = tokenizer::write_definition(tokenizer::read_definition(checkpoint));
  files["tokenizer.json"] = generated.at("tokenizer.json");
  const std::string name = "tokenizer_config.json";
  SharedBytes& settings = files[name];
  settings = bytes_in_memory(name, with_settings(settings ? read_all(*settings) : "{}", read_all(*generated.at(name))));
  return files;
}

}  // namespace slipway
