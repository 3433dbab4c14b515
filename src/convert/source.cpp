#include "convert/source.h"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "base/error.h"
#include "base/folder.h"
#include "formats/gguf/reader.h"
#include "formats/safetensors/reader.h"
#include "formats/signature.h"
#include "store/model_files.h"

namespace slipway {
namespace {

namespace fs = std::filesystem;

Error pickles_unsupported(const fs::path& path) {
  return Error{Kind::bad_input,
               "{}: PyTorch pickles are not supported; save the model as safetensors, as transformers' save_pretrained "
               "does",
               path};
}

bool holds(std::span<const std::string> names, std::string_view ending) {
  return std::ranges::any_of(names, [&](const std::string& name) { return name.ends_with(ending); });
}

/// Leaves out hidden files, such as the "._model.safetensors" that macOS adds to archives.
std::vector<std::string> visible_files(const fs::path& folder) {
  std::vector<std::string> names = list_folder(folder);
  std::erase_if(names, [&](const std::string& name) { return name.starts_with('.') || is_folder(folder / name); });
  return names;
}

Checkpoint read_side_files(const fs::path& origin, const fs::path& folder) {
  Checkpoint checkpoint{.origin = origin, .format = "safetensors"};
  std::vector<std::string> names = visible_files(folder);
  if (const fs::path templates = "additional_chat_templates"; is_folder(folder / templates)) {
    for (const std::string& name : visible_files(folder / templates)) names.push_back(templates / name);
  }
  for (const std::string& name : names) {
    if (!is_side_file(name)) continue;
    const SharedBytes file = open_file(folder / name);
    require_content(*file);
    checkpoint.files.emplace(name, file);
  }
  if (const auto found = checkpoint.files.find("config.json"); found != checkpoint.files.end()) {
    const ByteSource& file = *found->second;
    checkpoint.config = std::make_shared<Json>(parse_json(read_all(file), file.name()));
    if (!checkpoint.config->is_object()) throw Error{Kind::bad_input, "{}: must hold a JSON object", file.name()};
  }
  return checkpoint;
}

}  // namespace

fs::path locate_source(const std::string& source, Fetch what) {
  std::error_code failure;
  if (fs::exists(source, failure)) return source;
  if (failure) throw file_error(failure.value(), "open", source);
  if (const auto location = parse_hub_location(source)) return fetch_from_hub(*location, what);
  throw Error{Kind::not_found, "{}: no such file or folder, and not a Hub name like org/name", source};
}

fs::path find_weights(const fs::path& path) {
  if (!is_folder(path)) return path;
  const std::vector<std::string> names = visible_files(path);
  const bool readable = holds(names, ".safetensors") || holds(names, ".gguf");
  for (const std::string_view pickle : {".bin", ".pt", ".pth", ".ckpt"}) {
    if (!readable && holds(names, pickle)) throw pickles_unsupported(path);
  }
  return path / choose_weights(names, path.native());
}

Checkpoint open_checkpoint(const std::string& source, Fetch what) {
  const fs::path path = locate_source(source, what);
  if (what == Fetch::side_files && is_folder(path)) {
    const std::vector<std::string> names = visible_files(path);
    if (holds(names, ".safetensors") || !holds(names, ".gguf")) return read_side_files(path, path);
  }
  const fs::path weights = find_weights(path);
  const SharedBytes file = open_file(weights);
  const Signature signature = read_signature(*file);
  if (signature == Signature::pickle || weights.native().ends_with(".bin.index.json"))
    throw pickles_unsupported(weights);
  if (signature == Signature::gguf || weights.extension() == ".gguf") {
    return what == Fetch::model ? read_gguf(file) : read_gguf_side_files(file);
  }

  Checkpoint checkpoint = read_side_files(path, weights.parent_path());
  if (what == Fetch::model) {
    checkpoint.tensors = weights.extension() == ".json" ? read_safetensors_index(weights) : read_safetensors(file);
  }
  return checkpoint;
}

Checkpoint open_source(const std::string& source, const SourceOptions& options) {
  if (options.step || options.master_weights || options.lora || !options.average.empty()) {
    throw Error{Kind::bad_input, "--step, --master-weights, --lora and --average are not supported yet"};
  }
  Checkpoint checkpoint = open_checkpoint(source);
  checkpoint.inputs = {locate_source(source, Fetch::model)};
  return checkpoint;
}

}  // namespace slipway
