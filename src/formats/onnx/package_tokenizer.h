#pragma once

#include <optional>
#include <vector>

#include "tensor/checkpoint.h"
#include "text/token.h"

namespace slipway {

struct PackagedTokenizer {
  SideFiles files;  ///< All of the source's side files, not only the tokenizer's.

  // These are empty if the source has no tokenizer that Slipway reads. Its files are then copied as they are.
  std::optional<Token> bos;
  std::optional<Token> padding;
  std::vector<Token> end_tokens;
};

/// onnxruntime-genai reads only tokenizer.json, a tokenizer_config.json that names a class, and one chat template. This
/// adds or rewrites no more than it takes to have those, and transformers gets the same tokenizer from the result.
PackagedTokenizer package_tokenizer(const Checkpoint& source);

}  // namespace slipway
