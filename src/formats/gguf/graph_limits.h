#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/spec.h"

/// llama.cpp has a fixed graph for each architecture, which cannot do all that transformers' config can ask for.
namespace slipway {

/// The spec that llama.cpp reads from this model's GGUF file. With gguf_tensors' values it gives the same logits,
/// though perhaps over a shorter context. Throws bad_input, naming the option, if there is no such spec.
ModelSpec spec_in_gguf(const ModelSpec& spec);

/// What the user must be told about running such a file, a sentence each.
std::vector<std::string> gguf_caveats(const ModelSpec& spec);

/// ModelSpec::attention_scale as llama.cpp derives it.
float gguf_attention_scale(const ModelSpec& spec);

/// The period that gives the spec's sliding layers, if there is one. It ends in a full layer, since llama.cpp aborts
/// if every layer slides.
std::optional<std::size_t> sliding_period(const ModelSpec& spec);

}  // namespace slipway
