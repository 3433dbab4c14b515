#pragma once

#include <optional>
#include <string>

#include "text/tokenizer/definition.h"

namespace slipway {

/// A tokenizer's pipeline as a GGUF file states it: by llama.cpp's names, and the details that those leave open.
struct VocabularyStyle {
  std::string model;
  std::string pre_tokenizer;
  bool add_space_prefix = false;

  /// Absent where the name implies it. llama.cpp itself never normalizes.
  std::optional<bool> nfc;
  /// Absent where spaces are replaced and prefixed by normalizers, which is llama.cpp's way.
  std::optional<tokenizer::Metaspace::Scheme> metaspace;

  bool is_sentencepiece() const { return model == "llama"; }
};

/// Recognizes the pipeline by its structure, whatever the vocabulary. Throws bad_input, describing it, if llama.cpp has
/// no name for it.
VocabularyStyle style_of(const tokenizer::Pipeline& pipeline);

/// Both throw bad_input for a name that is not known.
tokenizer::Pipeline pipeline_of(const VocabularyStyle& style);
bool adds_bos_by_default(const VocabularyStyle& style);

}  // namespace slipway
