#pragma once

#include <string_view>
#include <utility>

#include "formats/gguf/vocabulary.h"
#include "text/tokenizer/definition.h"

namespace slipway {

/// The tokenizer that the metadata describes, in two parts for a caller that knows which merges to expect: all else,
/// and the sides of one merge. Checks every field, and throws bad_input.
tokenizer::Definition import_all_but_merges(const GgufVocabulary& vocabulary);
std::pair<std::string_view, std::string_view> sides_of_merge(std::string_view merge);

}  // namespace slipway
