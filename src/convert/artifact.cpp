#include "convert/artifact.h"

#include "base/error.h"
#include "base/field.h"
#include "convert/run.h"
#include "convert/source.h"
#include "formats/onnx/package.h"
#include "formats/onnx/reader.h"
#include "formats/signature.h"

namespace slipway {
namespace {

/// We know bitsandbytes' codes by their names, but transformers goes by the config alone.
void require_config_for_codes(const Checkpoint& decoded, const SharedFolder& folder) {
  Checkpoint stored;
  add_side_files(stored, folder, SideFileChoice::config);
  const Field settings = Field{decoded.origin + ": config.json", stored.config}["quantization_config"];
  const bool is_8_bit = decoded.dequantized_bits == 8;
  if (settings && !settings[is_8_bit ? "load_in_4bit" : "load_in_8bit"].flag(false)) return;
  throw Error{Kind::bad_input,
              "{}: holds {}-bit codes, but its config.json has no 'quantization_config' that says so, and transformers "
              "would not decode them; restore the config that was written with the weights",
              decoded.origin, decoded.dequantized_bits};
}

}  // namespace

OnnxExport open_onnx_export(const StoredWeights& weights, SideFileChoice choice) {
  const SourceFolder& folder = *weights.folder;
  const SharedBytes file = folder.open(weights.file);
  require_content(*file);
  OnnxExport opened{summarize_onnx_graph(*file)};
  opened.checkpoint = read_onnx(file, opened.graph, [&](const std::string& name) {
    if (folder.has(name)) return folder.open(name);
    folder.require_online(name);
    throw Error{Kind::not_found, "{}: keeps its weights in {:?}, which is missing; copy that file too", file->name(),
                name};
  });
  add_side_files(opened.checkpoint, weights.folder, choice);
  if (const std::string name{genai_config_name}; folder.has(name)) {
    folder.fetch({&name, 1});
    opened.checkpoint.files[name] = folder.open(name);
  }
  return opened;
}

Checkpoint open_artifact(const std::string& artifact) {
  const StoredWeights weights = find_weights(choose_checkpoint(find_source(artifact), {.takes_step = false}), false);
  if (!weights.is_onnx()) {
    Checkpoint checkpoint = open_checkpoint(artifact);
    if (checkpoint.dequantized_bits > 0) require_config_for_codes(checkpoint, weights.folder);
    return checkpoint;
  }
  Checkpoint checkpoint = open_onnx_export(weights, SideFileChoice::all).checkpoint;
  weights.folder->fetch(weights.files());
  weights.folder->remember();
  checkpoint.origin = weights.folder->local_path() / weights.file;
  return checkpoint;
}

}  // namespace slipway
