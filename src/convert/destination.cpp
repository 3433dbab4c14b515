#include "convert/destination.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <optional>

#include "base/error.h"
#include "base/folder.h"
#include "base/hash.h"
#include "base/receipt_format.h"
#include "formats/onnx/package.h"
#include "store/model_files.h"

namespace slipway {
namespace {

namespace fs = std::filesystem;

bool is_inside(const fs::path& path, const fs::path& folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

/// Weights under the names that transformers, PEFT and the ONNX runtimes look for.
bool is_standard_weights(std::string_view name) {
  for (const auto& [stem, extension] : {std::pair{"model", ".safetensors"}, {"pytorch_model", ".bin"}}) {
    const std::string single = fmt::format("{}{}", stem, extension);
    if (name == single || name == single + ".index.json") return true;
    if (name.starts_with(fmt::format("{}-", stem)) && has_shard_name(name) && name.ends_with(extension)) return true;
  }
  if (name == "model.onnx" || name == "model.onnx.data" || name == "model.onnx_data") return true;
  return name == "adapter_config.json" || name == "adapter_model.safetensors" || name == "adapter_model.bin";
}

/// Files that a loader would take for part of the new model if they stayed.
bool would_be_loaded(const std::string& name) {
  const fs::path extension = fs::path{name}.extension();
  return is_standard_weights(name) || name == genai_config_name || name == inference_metadata_name ||
         (is_side_file(name) && (extension == ".json" || extension == ".jinja" || extension == ".model"));
}

/// The inputs, and the model's files in those that are folders, since each may be a link to somewhere else.
std::vector<fs::path> source_paths(const Checkpoint& source) {
  std::vector<fs::path> paths = source.inputs;
  if (entry_exists(source.origin)) paths.emplace_back(source.origin);
  for (const fs::path& folder : std::vector{paths}) {
    if (!is_folder(folder)) continue;
    for (const std::string& name : list_folder(folder)) {
      const bool is_models = is_side_file(name) || is_standard_weights(name) || name.contains(".safetensors");
      if (is_models && !is_folder(folder / name)) paths.push_back(folder / name);
    }
  }
  return paths;
}

/// Also through symbolic links, either way.
void refuse_to_replace_source(const fs::path& out, const Checkpoint& source) {
  const fs::path real_out = resolved(out);
  for (const fs::path& part : source_paths(source)) {
    const bool listed_there = !is_folder(part) && is_inside(resolved(part.parent_path()), real_out);
    if (listed_there || is_inside(resolved(part), real_out)) {
      throw Error{Kind::bad_input, "{}: holds the source, {}; write somewhere else", out, part};
    }
  }
}

/// Whether a side file is still what the receipt's entry says, and so holds none of the user's work.
bool is_as_written(const fs::path& path, const Json& entry) {
  std::error_code absent;
  if (entry.value("size", Json{}) != fs::file_size(path, absent) || absent) return false;
  return entry.value("sha256", Json{}) == sha256_of(read_all(*open_file(path)));
}

/// Null if it is missing or unreadable. What a newer one describes is not ours to replace, since we cannot know it all.
Field earlier_receipt(const Destination& destination) {
  const fs::path path = destination.folder / destination.receipt_name;
  std::optional<Field> receipt;
  try {
    receipt = Field::parse(path, read_all(*open_file(path)));
  } catch (const Error&) {
    return {path, nullptr};
  }
  refuse_newer_receipt(*receipt, path.native());
  return *receipt;
}

/// The side files of the last conversion, but for those edited since.
std::set<std::string> side_files_in_receipt(const Destination& destination) {
  const Field receipt = earlier_receipt(destination);
  std::set<std::string> names;
  try {
    for (const Field& entry : receipt["files"].items()) {
      const std::string name = entry["path"].text();
      if (is_side_file(name) && is_contained_path(name) && is_as_written(destination.folder / name, entry.json()))
        names.insert(name);
    }
  } catch (const Error&) {
    return {};
  }
  return names;
}

std::set<std::string> superseded_in_folder(const Destination& destination, const Checkpoint& source, bool force) {
  const fs::path& folder = destination.folder;
  if (!entry_exists(folder)) return {};
  if (!is_folder(folder))
    throw Error{Kind::bad_input, "{}: is not a folder; OUT is a folder or a name ending in .gguf", folder};
  refuse_to_replace_source(folder, source);
  std::set<std::string> superseded;
  for (const std::string& name : list_folder(folder)) {
    if (is_staging_name(name)) continue;
    if (!force) throw Error{Kind::bad_input, "{}: is not empty; give --force to replace the model in it", folder};
    if (name == destination.gguf_name || name == destination.receipt_name || would_be_loaded(name)) {
      superseded.insert(name);
    }
  }
  superseded.merge(side_files_in_receipt(destination));
  // A README.md or a script is a model's only if there is a model.
  const bool holds_model =
      std::ranges::any_of(superseded, is_standard_weights) || superseded.contains(destination.gguf_name);
  for (const auto& [name, file] : source.files) {
    if (superseded.contains(name) || !entry_exists(folder / name)) continue;
    if (!holds_model) {
      throw Error{Kind::bad_input,
                  "{}: would be overwritten, and there is no model in that folder; move it, or write elsewhere",
                  folder / name};
    }
    superseded.insert(name);
  }
  return superseded;
}

}  // namespace

Destination parse_destination(const fs::path& out) {
  if (out.empty()) throw Error{Kind::bad_input, "OUT is empty; name a folder, or a file ending in .gguf"};
  const std::string name = out.filename();
  if (name.ends_with(".gguf")) return {out.parent_path(), StagedOutput::Scope::files, name, name + ".slipway.json"};
  return {out, StagedOutput::Scope::folder, "model.gguf", "slipway.json"};
}

void check_destination(const Destination& destination, const Target& target) {
  if (destination.scope == StagedOutput::Scope::folder || target.format == Target::Format::gguf) return;
  throw Error{Kind::bad_input, "{}: is a GGUF file's name, but the target is {}; name a folder, or give --to gguf:q8_0",
              destination.folder / destination.gguf_name, target_name(target)};
}

std::set<std::string> superseded_files(const Destination& destination, const Checkpoint& source, bool force) {
  if (destination.scope == StagedOutput::Scope::folder) return superseded_in_folder(destination, source, force);
  const fs::path out = destination.folder / destination.gguf_name;
  if (is_folder(out)) throw Error{Kind::bad_input, "{}: is a folder, but an OUT ending in .gguf is one file", out};
  // A receipt whose file is gone describes nothing.
  if (!entry_exists(out)) return {destination.receipt_name};
  refuse_to_replace_source(out, source);
  std::error_code ignored;
  if (!force && !fs::is_empty(out, ignored))
    throw Error{Kind::bad_input, "{}: exists; give --force to replace it", out};
  earlier_receipt(destination);
  return {destination.gguf_name, destination.receipt_name};
}

}  // namespace slipway
