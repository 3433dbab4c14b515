#include "formats/peft/adapter.h"

#include <algorithm>

#include "base/error.h"
#include "base/folder.h"
#include "formats/peft/updates.h"
#include "formats/safetensors/reader.h"
#include "formats/signature.h"
#include "formats/tokenizer_files.h"
#include "formats/torch/reader.h"

namespace slipway {
namespace {

namespace fs = std::filesystem;

fs::path folder_of(const fs::path& path) { return is_folder(path) ? path : path.parent_path(); }

SharedBytes open_content(const fs::path& path, const FileOpener& open, Adapter& adapter) {
  SharedBytes file = open(path);
  require_content(*file);
  adapter.inputs.push_back(path);
  return file;
}

fs::path find_adapter_weights(const fs::path& path) {
  if (!is_folder(path) && path.filename() != adapter_config_name) return path;
  for (const std::string_view name : adapter_weights_names) {
    if (entry_exists(folder_of(path) / name)) return folder_of(path) / name;
  }
  throw Error{Kind::bad_input, "{}: has neither {} nor {}; save or download the adapter again", folder_of(path),
              adapter_weights_names[0], adapter_weights_names[1]};
}

std::vector<NamedTensor> read_tensors(const SharedBytes& file, Adapter& adapter) {
  if (read_signature(*file) != Signature::pickle) return read_safetensors(file);
  Checkpoint pickled = read_torch(file);
  adapter.dropped = std::move(pickled.consumed);
  adapter.inert_globals = std::move(pickled.inert_globals);
  return std::move(pickled.tensors);
}

/// Under ZeRO-3 a parameter that was not gathered is saved with no values, or not at all.
void require_values(std::span<const NamedTensor> tensors, const fs::path& file) {
  const auto empty = std::ranges::count(tensors, 0U, [](const NamedTensor& named) { return named.tensor.values(); });
  if (empty == 0 && !tensors.empty()) return;
  const std::vector<std::string> names = list_folder(file.parent_path());
  const auto step =
      std::ranges::find_if(names, [](const std::string& name) { return name.starts_with("global_step"); });
  throw Error{Kind::bad_input,
              "{}: {}, as happens when DeepSpeed ZeRO-3 saves an adapter without gathering it. The weights are in {}: "
              "convert that, and put the resulting model.safetensors here as {}",
              file,
              tensors.empty() ? "holds no tensors" : fmt::format("{} of its tensors are empty", empty),
              step == names.end() ? "the checkpoint's global_step* folder" : (file.parent_path() / *step).string(),
              adapter_weights_names[0]};
}

void open_side_files(const fs::path& folder, const FileOpener& open, Adapter& adapter) {
  std::vector<std::string> names = list_folder(folder);
  if (is_folder(folder / "additional_chat_templates")) {
    for (const std::string& name : list_folder(folder / "additional_chat_templates")) {
      names.push_back("additional_chat_templates/" + name);
    }
  }
  for (const std::string& name : names) {
    if (is_tokenizer_file(name) || is_template_file(name) || name == "generation_config.json") {
      adapter.files.emplace(name, open_content(folder / name, open, adapter));
    }
  }
}

}  // namespace

Adapter read_adapter(const fs::path& path, const FileOpener& open) {
  const fs::path folder = folder_of(path);
  if (entry_exists(path) && !entry_exists(folder / adapter_config_name)) {
    throw Error{Kind::bad_input, "{}: is not a PEFT adapter, since there is no {}", path, folder / adapter_config_name};
  }
  Adapter adapter{.origin = path, .inputs = {path}};
  const SharedBytes weights = open_content(find_adapter_weights(path), open, adapter);
  const SharedBytes config = open_content(folder / adapter_config_name, open, adapter);
  const AdapterOptions options{Field::parse(config->name(), read_all(*config))};
  adapter.base_model = options.base_model;
  adapter.base_revision = options.base_revision;
  adapter.fan_in_fan_out = options.fan_in_fan_out;

  const std::vector<NamedTensor> tensors = read_tensors(weights, adapter);
  require_values(tensors, weights->name());
  gather_updates(tensors, options, adapter);
  open_side_files(folder, open, adapter);
  return adapter;
}

}  // namespace slipway
