#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tensor/checkpoint.h"
#include "text/string_list.h"
#include "text/token.h"

namespace slipway {

/// A tokenizer as GGUF metadata holds it. Each field is one key, under `tokenizer.ggml.` unless the key is given in
/// full. An empty or absent field has no key.
struct GgufVocabulary {
  /// The values of `token_types`.
  enum Type : std::int32_t { normal = 1, unknown = 2, control = 3, user_defined = 4, unused = 5, byte = 6 };

  std::string model;                      ///< model: "gpt2" for byte-level BPE, "llama" for BPE with byte fallback
  std::string pre_tokenizer;              ///< pre
  StringList tokens;                      ///< tokens, one for each embedding row
  std::vector<std::int32_t> token_types;  ///< token_type, i32[]
  std::vector<float> scores;              ///< scores, f32[]
  StringList merges;                      ///< merges
  std::optional<Token> bos_id;            ///< bos_token_id, u32
  std::optional<Token> eos_id;            ///< eos_token_id, u32
  std::optional<Token> eot_id;            ///< eot_token_id, u32
  std::optional<Token> eom_id;            ///< eom_token_id, u32
  std::optional<Token> unknown_id;        ///< unknown_token_id, u32
  std::optional<Token> padding_id;        ///< padding_token_id, u32
  std::optional<bool> add_bos;            ///< add_bos_token
  std::optional<bool> add_eos;            ///< add_eos_token
  std::optional<bool> add_space_prefix;   ///< add_space_prefix

  /// `general.name`, by which llama.cpp knows Phi-3's tokenizer.
  std::string model_name;

  /// `slipway.tokenizer`, a string: a JSON object of what llama.cpp has no key for, such as the full list of end
  /// tokens.
  std::string details;

  std::int32_t type_of(Token id) const { return token_types.empty() ? normal : token_types[id]; }
};

/// The checkpoint's tokenizer, padded with unused tokens to `embedding_rows`. Throws bad_input if it has more tokens
/// than that, or if tokenizer_files() would not give back one that tokenizes identically.
GgufVocabulary gguf_vocabulary(const Checkpoint& checkpoint, std::size_t embedding_rows);

/// tokenizer.json, tokenizer_config.json and generation_config.json, in memory. Checks every field, and throws
/// bad_input with a message that the caller should put the file's name before.
SideFiles tokenizer_files(const GgufVocabulary& vocabulary);

}  // namespace slipway
