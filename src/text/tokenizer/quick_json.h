#pragma once

#include <optional>
#include <string>

#include "base/field.h"
#include "text/tokenizer/definition.h"

// A tree of a large vocabulary takes ten times as long to build as the tables themselves, so these read the text
// straight into the tables. They give nothing for a text that is wrong or merely unusual. The caller then reads it as
// a tree, which can say what is wrong and where.
namespace slipway::tokenizer {

/// Sets the tokens and merges from tokenizer.json, and gives the document with those two parts emptied.
std::optional<Field> read_tokenizer_quickly(const std::string& origin, const std::string& text, Definition& definition);

/// Of vocab.json.
std::optional<TokenTable> read_vocabulary_quickly(const std::string& text);

}  // namespace slipway::tokenizer
