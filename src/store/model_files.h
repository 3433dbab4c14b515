#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/shard_index.h"
#include "store/source_folder.h"

/// What the files of a model's folder are, by their names.
namespace slipway {

/// Whether a file belongs beside a model's weights: its config, generation config, tokenizer, chat templates, card,
/// licence or custom code. `name` is relative to the model's folder.
bool is_side_file(std::string_view name);

std::vector<std::string> side_file_names(const SourceFolder& folder);

/// What trainers save to resume from: the optimizer, scheduler, random state and arguments. Never weights.
bool is_training_state(std::string_view name);

/// .bin, .pt, .pth or .ckpt
bool has_pickle_name(std::string_view name);

/// Whether choose_weights would consider it: safetensors, GGUF, a pickle, an index of them, or an ONNX graph.
bool is_weights_file(std::string_view name);

/// Such as model-00001-of-00002.safetensors.
bool has_shard_name(std::string_view name);

/// The names to ask for where a folder cannot be listed: the usual side files, and the usual weights.
std::vector<std::string> usual_model_files();

/// The first of the names that transformers and PEFT give their weights, in the order that they are preferred.
std::optional<std::string> usual_weights(std::span<const std::string> names);

/// The one file that leads to a folder's weights: a usual one, or else the only index or file of the first kind that is
/// there, of safetensors, GGUF, pickles and ONNX. Throws bad_input if there is none or if several have an equal claim.
std::string choose_weights(const SourceFolder& folder);

/// Fetches an index and reads it.
ShardIndex read_shard_index(const SourceFolder& folder, const std::string& name);

/// `name`, and if that is an index, its shards. An ONNX graph brings its data and its manifests.
std::vector<std::string> weights_files(const SourceFolder& folder, const std::string& name);

/// What an earlier save left of the same weights, where `used` is the result of weights_files.
std::vector<std::string> stale_files(const SourceFolder& folder, std::span<const std::string> used);

}  // namespace slipway
