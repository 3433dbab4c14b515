#pragma once

#include <string>

#include "base/field.h"
#include "formats/gguf/vocabulary.h"
#include "text/tokenizer/definition.h"

// Added tokens in GGUF. llama.cpp knows them only by their type, and has no key for their flags.
namespace slipway {

/// Sets their types, and the model's name if llama.cpp would then follow their flags. Gives the rest as members for
/// the details, each after a comma.
std::string export_added_tokens(const tokenizer::Definition& definition, GgufVocabulary& vocabulary);

/// The reverse. The definition's tokens must have been read.
void import_added_tokens(const GgufVocabulary& vocabulary, const Field& details, tokenizer::Definition& definition);

void warn_of_unread_flags(const tokenizer::Definition& definition, const GgufVocabulary& vocabulary);

}  // namespace slipway
