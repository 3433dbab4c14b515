#pragma once

#include <string_view>

/// The files of a tokenizer and its chat templates, by their names within a model's folder.
namespace slipway {

inline constexpr std::string_view usual_tokenizer_files[] = {
    "tokenizer.json",    "tokenizer_config.json", "special_tokens_map.json",
    "added_tokens.json", "tokenizer.model",       "vocab.json",
    "merges.txt"};

bool is_tokenizer_file(std::string_view name);
bool is_template_file(std::string_view name);

}  // namespace slipway
