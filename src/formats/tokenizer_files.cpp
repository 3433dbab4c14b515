#include "formats/tokenizer_files.h"

#include <algorithm>

namespace slipway {

bool is_tokenizer_file(std::string_view name) {
  constexpr std::string_view rarer[] = {"tekken.json", "vocab.txt", "spiece.model", "sentencepiece.bpe.model"};
  return std::ranges::contains(usual_tokenizer_files, name) || std::ranges::contains(rarer, name);
}

bool is_template_file(std::string_view name) {
  return name == "chat_template.jinja" || name == "chat_template.json" ||
         (name.starts_with("additional_chat_templates/") && name.ends_with(".jinja"));
}

}  // namespace slipway
