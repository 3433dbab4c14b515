#pragma once

#include <string>

#include "text/tokenizer/definition.h"

/// What BERT's tokenizer does with each character. As in the `tokenizers` library, the classes are those of Unicode 8.
namespace slipway::tokenizer {

/// The normalizer's part before accents are split off: `clean_text` and `handle_chinese_chars`.
void append_cleaned(std::string& text, char32_t code, BertNormalizer step);

/// Its part after that: `strip_accents` and `lowercase`.
void append_folded(std::string& text, char32_t code, BertNormalizer step);

bool is_bert_punctuation(char32_t code);

}  // namespace slipway::tokenizer
