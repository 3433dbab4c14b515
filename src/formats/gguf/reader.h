#pragma once

#include "tensor/checkpoint.h"

namespace slipway {

/// A GGUF file as transformers would hold the model: its tensor names and layouts, and a config, tokenizer and chat
/// template made from the metadata alone. Tensors keep their stored types. Throws bad_input, naming any type, setting
/// or tensor that is not supported.
Checkpoint read_gguf(const SharedBytes& file);

/// Only the tokenizer and chat template, which need no support for the architecture or the tensor types.
Checkpoint read_gguf_side_files(const SharedBytes& file);

}  // namespace slipway
