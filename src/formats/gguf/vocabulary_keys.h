#pragma once

#include "formats/gguf/metadata.h"
#include "formats/gguf/vocabulary.h"

namespace slipway {

inline constexpr const char* gguf_chat_template_key = "tokenizer.chat_template";

void put_vocabulary(GgufMetadata& metadata, GgufVocabulary vocabulary);

/// Throws bad_input for a key of the wrong type. Whether the fields make sense together is tokenizer_files()'s check.
GgufVocabulary take_vocabulary(GgufMetadata& metadata);

}  // namespace slipway
