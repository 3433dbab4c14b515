#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace slipway {

/// Whether a file belongs beside a model's weights: its config, generation config, tokenizer, chat templates, card,
/// licence or custom code. `name` is relative to the model's folder.
bool is_side_file(std::string_view name);

/// The names to ask for where a folder cannot be listed: the usual side files, and the usual weights.
std::vector<std::string> usual_model_files();

/// The one file that leads to a folder's weights: a safetensors index, a safetensors file or a GGUF file, in that
/// order. Throws bad_input, naming `origin`, if there is none or if several have an equal claim.
std::string choose_weights(std::span<const std::string> names, std::string_view origin);

/// The files that a safetensors index names, each once. Throws bad_input if it is malformed.
std::vector<std::string> shards_of(std::string_view index_text, std::string_view origin);

/// Whether a path from outside stays within the folder that it is joined to, and is safe to print.
bool is_contained_path(std::string_view path);

}  // namespace slipway
