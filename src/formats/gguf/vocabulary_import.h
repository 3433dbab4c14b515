#pragma once

#include "formats/gguf/vocabulary.h"
#include "text/tokenizer/definition.h"

namespace slipway {

/// The tokenizer that the metadata describes, without its padding. Checks every field, and throws bad_input.
tokenizer::Definition import_vocabulary(const GgufVocabulary& vocabulary);

}  // namespace slipway
