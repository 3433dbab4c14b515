#include "convert/inspection.h"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "base/error_context.h"
#include "convert/artifact.h"
#include "convert/dequantize.h"
#include "convert/run_survey.h"
#include "convert/source_side_files.h"
#include "formats/gguf/header.h"
#include "formats/onnx/package.h"
#include "formats/peft/adapter.h"
#include "model/classifier_model.h"
#include "model/model.h"
#include "model/plain_tensors.h"
#include "model/ties.h"
#include "tensor/side_document.h"

namespace slipway {
namespace {

/// Tables that a model computes from its config, by the last part of their names.
constexpr std::string_view computed_tables[] = {"inv_freq",     "original_inv_freq", "cos_cached",     "sin_cached",
                                                "position_ids", "token_type_ids",    "embed_positions"};

bool is_parameter(const NamedTensor& named) {
  const std::string_view last = std::string_view{named.name}.substr(named.name.rfind('.') + 1);
  return named.same_as.empty() && !is_mask(named) && !std::ranges::contains(computed_tables, last);
}

std::optional<std::string> text_in(const Json& object, const char* key) {
  const auto found = object.find(key);
  return found != object.end() && found->is_string() ? std::optional{found->get<std::string>()} : std::nullopt;
}

void add_spec(ModelInspection& model, const auto& open) {
  try {
    const Checkpoint checkpoint = open();
    if (is_sequence_classifier(checkpoint)) {
      const ClassifierModel classifier = bind_classifier(checkpoint);
      model.spec = classifier.body.spec;
      model.labels = classifier.labels;
    } else {
      model.spec = bind_model(checkpoint).spec;
    }
  } catch (const Error& error) {
    if (error.kind() != Kind::bad_input) throw;
    model.why_unsupported = error.what();
  }
}

/// `readable` follows the model's tensors, and has nothing for those of a type that cannot be decoded.
void add_stats(ModelInspection& model, std::span<const std::optional<Tensor>> readable, std::size_t threads) {
  std::vector<Tensor> tensors;
  for (const std::optional<Tensor>& tensor : readable) {
    if (tensor) tensors.push_back(*tensor);
  }
  const std::vector<ValueStats> stats = scan_values(tensors, threads);
  for (std::size_t i = 0, next = 0; i < readable.size(); ++i) {
    if (readable[i]) model.tensors[i].stats = stats[next++];
  }
  model.scanned = true;
}

std::vector<std::optional<Tensor>> list_gguf(ModelInspection& model, const StoredWeights& weights) {
  const SharedBytes file = weights.folder->open(weights.file);
  GgufHeader header = read_gguf_header(*file);
  model.format = "gguf";
  model.architecture = within(file->name(), [&] { return take<std::string>(header.metadata, "general.architecture"); });
  std::vector<std::optional<Tensor>> readable;
  for (const GgufTensor& tensor : header.tensors) {
    model.tensors.push_back({tensor.name, std::string{tensor.type.name}, tensor.shape, tensor.bytes});
    if (!tensor.name.starts_with("rope_")) model.parameters += checked_bytes(DType::u8, tensor.shape);
    readable.push_back(dtype_named(tensor.type.name).transform([&](DType dtype) {
      return stored_tensor(file, header.data_start + tensor.offset, dtype, tensor.shape);
    }));
  }
  add_spec(model, [&] { return read_weights(weights); });
  return readable;
}

std::vector<std::optional<Tensor>> list_onnx(ModelInspection& model, const StoredWeights& weights) {
  const auto [graph, checkpoint] = open_onnx_export(weights, SideFileChoice::config);
  model.format = checkpoint.format;
  model.architecture = checkpoint.config
                           ? text_in(*checkpoint.config, "model_type")
                           : text_in(side_document(checkpoint.files, genai_config_name)["model"].json(), "type");
  model.parameters = graph.parameters;
  model.why_unsupported = "an ONNX export runs in ONNX Runtime, onnxruntime-genai or onnx-genai";
  std::vector<std::optional<Tensor>> readable;
  for (auto next = checkpoint.tensors.begin(); const OnnxStoredTensor& tensor : graph.tensors) {
    model.tensors.push_back({tensor.name, tensor.type, tensor.shape, tensor.bytes});
    const bool is_read = next != checkpoint.tensors.end() && next->name == tensor.name;
    readable.push_back(is_read ? std::optional{next++->tensor} : std::nullopt);
  }
  return readable;
}

void describe_adapter(ModelInspection& model, const SourceFolder& folder) {
  const std::string name{adapter_config_name};
  folder.fetch({&name, 1});
  const SharedBytes config = folder.open(name);
  model.format = "peft";
  model.base_model = text_in(parse_python_json(read_all(*config), config->name()), "base_model_name_or_path");
  model.why_unsupported = "an adapter runs only when merged into its base model";
}

std::vector<std::optional<Tensor>> list_checkpoint(ModelInspection& model, const StoredWeights& weights) {
  Checkpoint checkpoint = read_weights(weights);
  checkpoint.origin = model.path;
  add_side_files(checkpoint, weights.folder, SideFileChoice::config);
  model.format = checkpoint.format;
  model.inert_globals = checkpoint.inert_globals;
  if (checkpoint.config) model.architecture = text_in(*checkpoint.config, "model_type");

  std::vector<std::optional<Tensor>> readable;
  for (const auto& [name, tensor, same_as] : checkpoint.tensors) {
    model.tensors.push_back({name, std::string{info(tensor.dtype()).name}, tensor.shape(), tensor.bytes()});
    readable.emplace_back(tensor);
  }
  const Quantization quantization = find_quantization(checkpoint);
  if (!quantization.scheme.empty()) {
    model.quantization = quantization.scheme;
  } else if (checkpoint.config) {
    model.quantization = text_in(checkpoint.config->value("quantization_config", Json{}), "quant_method");
  }
  checkpoint = dequantize(std::move(checkpoint), quantization);

  const Ties ties = find_ties(checkpoint, TieEvidence::headers);
  const auto is_tied = [&](const std::string& name) { return ties.stored_under.contains(name); };
  for (NamedTensor named : checkpoint.tensors) {
    // A head that is stored before its embedding must not leave both uncounted.
    if (const auto tie = ties.stored_under.find(named.same_as); tie != ties.stored_under.end()) {
      if (tie->second == named.name) named.same_as.clear();
    }
    if (is_parameter(named) && !is_tied(named.name)) model.parameters += named.tensor.values();
  }
  if (weights.is_adapter()) {
    describe_adapter(model, *weights.folder);
  } else {
    // Binding would read a tied head's values.
    std::erase_if(checkpoint.tensors, [&](const NamedTensor& named) { return is_tied(named.name); });
    add_spec(model, [&] { return checkpoint; });
  }
  return readable;
}

ModelInspection inspect_model(const SourcePlace& place, const InspectOptions& options) {
  const StoredWeights weights = find_weights(place, options.choice.master_weights);
  if (options.stats) weights.folder->fetch(weights.files());
  ModelInspection model{.path = place.address()};
  const auto list = weights.is_onnx() ? list_onnx : weights.is_gguf() ? list_gguf : list_checkpoint;
  const auto readable = list(model, weights);
  for (const StoredTensor& tensor : model.tensors) model.bytes += tensor.bytes;
  if (const auto stale = stale_shards_problem(weights)) model.problems.push_back(*stale);
  if (options.stats) add_stats(model, readable, options.threads);
  return model;
}

}  // namespace

Inspection inspect(const std::string& source, const InspectOptions& options) {
  const SourcePlace place = find_source(source);
  Inspection inspection;
  if (!options.choice.step) inspection.checkpoints = list_run(place);
  const bool asks_for_a_model = options.stats || options.choice.master_weights;
  if (inspection.checkpoints.empty() || asks_for_a_model || holds_weights(*place.folder)) {
    inspection.model = inspect_model(choose_checkpoint(place, options.choice), options);
  }
  return inspection;
}

}  // namespace slipway
