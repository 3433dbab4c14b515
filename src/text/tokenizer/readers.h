#pragma once

#include <string_view>
#include <vector>

#include "base/field.h"
#include "text/tokenizer/definition.h"

// The parts of read_definition().
namespace slipway::tokenizer {

/// The classes of transformers that are supported. All but the first build their own pipeline, and take only the
/// vocabulary, the merges and the post-processor from tokenizer.json.
enum class TokenizerClass { generic, gpt2, llama, qwen2 };

struct Documents {
  Field tokenizer;           ///< tokenizer.json
  Field settings;            ///< tokenizer_config.json
  Field special_tokens_map;  ///< special_tokens_map.json
  Field added_tokens;        ///< added_tokens.json
  Field generation;          ///< generation_config.json
  Field config;              ///< config.json
};

/// The pipeline as tokenizer.json describes it.
Pipeline read_pipeline(const Field& tokenizer);

/// Sets the added tokens, the named tokens and the end tokens. The vocabulary must have been read.
void read_special_tokens(const Documents& documents, TokenizerClass type, Definition& definition);

/// The components of a Sequence, at any depth, or else the component itself. `list` is the Sequence's key for them.
std::vector<Field> components_of(const Field& component, std::string_view list);

}  // namespace slipway::tokenizer
