#include "convert/source_weights.h"

#include <algorithm>

#include "base/error_context.h"
#include "base/thread_pool.h"
#include "formats/gguf/reader.h"
#include "formats/peft/adapter.h"
#include "formats/safetensors/reader.h"
#include "formats/signature.h"
#include "formats/torch/reader.h"
#include "formats/zero/reader.h"
#include "store/model_files.h"

namespace slipway {
namespace {

constexpr std::size_t parallel_requests = 8;
constexpr std::uint64_t max_tag_bytes = 4096;

bool has_tag_name(const std::string& name) { return name.starts_with("global_step"); }

std::string read_tag(const SourceFolder& folder) {
  const std::string name = "latest";
  folder.fetch({&name, 1});
  std::string tag = read_all(*folder.open(name), max_tag_bytes);
  if (tag.starts_with("\xEF\xBB\xBF")) tag.erase(0, 3);
  tag.erase(tag.find_last_not_of(" \t\r\n") + 1);
  return tag.erase(0, tag.find_first_not_of(" \t\r\n"));
}

/// By content, since files get renamed. The name only decides whose error a damaged file gets.
Checkpoint read_file(const SharedBytes& file) {
  const Signature signature = read_signature(*file);
  if (signature == Signature::pickle || (signature == Signature::other && has_pickle_name(file->name()))) {
    Checkpoint checkpoint = read_torch(file);
    if (checkpoint.tensors.empty()) throw Error{Kind::bad_input, "{}: holds no tensors", file->name()};
    return checkpoint;
  }
  return {.origin = file->name(), .format = "safetensors", .tensors = read_safetensors(file)};
}

/// Converters store a tied tensor once and leave its other names in the index. They note those in the shard's metadata,
/// except for the oldest, which dropped the head without a word.
void refuse_absent_tensors(const SourceFolder& folder, const ShardIndex& index, const Checkpoint& joined) {
  for (const std::string& name : absent_tensors(index, joined)) {
    const std::string& shard = index.shard_of.at(name);
    const bool converted = joined.format == "safetensors";
    if (converted && (name == "lm_head.weight" || has_safetensors_metadata(*folder.open(shard), name))) continue;
    throw Error{Kind::bad_input, "{}: puts tensor {:?} in {}, which lacks it; the files come from different saves",
                index.origin, name, shard};
  }
}

Checkpoint read_shards(const StoredWeights& weights) {
  const SourceFolder& folder = *weights.folder;
  require_files(weights);
  const ShardIndex index = read_shard_index(folder, weights.file);
  std::vector<SharedBytes> files;
  files.reserve(index.shards.size());
  for (const std::string& name : index.shards) files.push_back(folder.open(name));
  std::vector<Checkpoint> shards(files.size());
  ThreadPool pool{folder.is_local() ? 1 : std::min(parallel_requests, files.size())};
  pool.for_each(files.size(), [&](std::size_t i) { shards[i] = read_file(files[i]); });
  Checkpoint joined = join_shards(index, shards);
  refuse_absent_tensors(folder, index, joined);
  return joined;
}

void refuse_onnx_source(const StoredWeights& weights) {
  if (!weights.is_onnx()) return;
  throw Error{Kind::bad_input,
              "{}: is an ONNX export, which Slipway only inspects and verifies; load it in ONNX Runtime, "
              "onnxruntime-genai or onnx-genai, or give the model that it was exported from",
              weights.folder->address(weights.file)};
}

/// Whether DeepSpeed saved into the folder, or into a global_step* folder within it.
bool has_zero_folder(const SourceFolder& folder) {
  return is_zero_folder(folder.files()) || std::ranges::any_of(folder.folders(), has_tag_name);
}

}  // namespace

bool StoredWeights::is_onnx() const { return file.ends_with(".onnx"); }

bool StoredWeights::is_adapter() const { return std::ranges::contains(adapter_weights_names, file); }

bool StoredWeights::is_gguf() const {
  if (is_zero() || is_weights_file(file) || file.ends_with(".json")) return file.ends_with(".gguf");
  return read_signature(*folder->open(file)) == Signature::gguf;
}

std::vector<std::string> StoredWeights::files() const {
  if (!is_zero()) return weights_files(*folder, file);
  std::vector<std::string> entries = folder->files();
  entries.insert(entries.end(), folder->folders().begin(), folder->folders().end());
  return within(folder->address(""), [&] { return zero_files(entries); });
}

bool holds_weights(const SourceFolder& folder) {
  const auto is_model = [](const std::string& name) {
    return is_weights_file(name) && !has_pickle_name(name) && !name.ends_with(".onnx");
  };
  return usual_weights(folder.files()) || std::ranges::any_of(folder.files(), is_model) || has_zero_folder(folder);
}

SharedFolder find_zero_folder(const SharedFolder& folder) {
  if (is_zero_folder(folder->files())) return folder;
  if (std::ranges::contains(folder->files(), "latest")) {
    const std::string tag = read_tag(*folder);
    if (std::ranges::contains(folder->folders(), tag)) return folder->enter(tag);
    throw Error{Kind::bad_input, "{}: names the folder {:?}, which is not there; restore it, or name a folder that is",
                folder->address("latest"), tag};
  }
  std::vector<std::string> tags;
  std::ranges::copy_if(folder->folders(), std::back_inserter(tags), has_tag_name);
  if (tags.size() > 1) {
    throw Error{Kind::bad_input, "{} has several DeepSpeed saves ({}) and no 'latest' file; name one, as in {}",
                folder->address(""), format_list(tags), folder->address(tags.back())};
  }
  return tags.empty() ? nullptr : folder->enter(tags.front());
}

StoredWeights find_weights(const SourcePlace& place, bool master_weights) {
  const SharedFolder& folder = place.folder;
  if (master_weights) {
    if (const SharedFolder zero = place.file.empty() ? find_zero_folder(folder) : nullptr) return {zero};
    throw Error{Kind::bad_input,
                "{} has no ZeRO shards for --master-weights to read; they lie in a global_step* folder",
                place.address()};
  }
  if (place.file.empty() || place.file == adapter_config_name) {
    const SharedFolder zero = usual_weights(folder->files()) ? nullptr : find_zero_folder(folder);
    return zero ? StoredWeights{zero} : StoredWeights{folder, choose_weights(*folder)};
  }
  if (is_training_state(place.file)) {
    throw Error{Kind::bad_input, "{}: is a trainer's state, not a model's weights; give the checkpoint's folder",
                place.address()};
  }
  return {folder, place.file};
}

void require_files(const StoredWeights& weights) {
  refuse_onnx_source(weights);
  std::vector<std::string> missing = weights.files();
  std::erase_if(missing, [&](const std::string& name) { return weights.folder->has(name); });
  if (missing.empty()) return;
  weights.folder->require_online(missing.front());
  throw Error{Kind::not_found,
              "{}: names shards that are missing: {}; download them, or remove the index if it is stale",
              weights.folder->address(weights.file), format_list(missing)};
}

Checkpoint read_weights(const StoredWeights& weights) {
  refuse_onnx_source(weights);
  const SourceFolder& folder = *weights.folder;
  if (weights.is_zero()) {
    return read_zero(folder.address(""), folder.files(), [&](const std::string& name) { return folder.open(name); });
  }
  if (weights.file.ends_with(".json")) return read_shards(weights);
  const SharedBytes file = folder.open(weights.file);
  require_content(*file);
  return weights.is_gguf() ? read_gguf(file) : read_file(file);
}

void refuse_placeholders(const Checkpoint& checkpoint, const StoredWeights& weights) {
  if (weights.is_zero() || weights.is_adapter()) return;
  for (const NamedTensor& named : checkpoint.tensors) {
    if (named.tensor.shape() != Shape{0} || !named.name.ends_with(".weight")) continue;
    throw Error{Kind::bad_input, "{}: tensor {:?} is empty, as ZeRO-3 leaves it; {}",
                weights.folder->address(weights.file), named.name,
                has_zero_folder(*weights.folder)
                    ? "give its folder with --master-weights"
                    : "the weights are in the global_step* folder that was saved beside it"};
  }
}

}  // namespace slipway
