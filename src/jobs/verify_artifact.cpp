#include "jobs/verify_artifact.h"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "engine/onnx_logits.h"
#include "formats/onnx/graph_summary.h"
#include "formats/onnx/package.h"
#include "formats/onnx/package_check.h"
#include "measure/passages.h"
#include "tensor/side_document.h"

namespace slipway {
namespace {

RunnableArtifact runnable_in_engine(const Checkpoint& artifact) {
  const Model model = bind_model(artifact);
  // A quantized file keeps some matrices wider, and its name is that of the others.
  double bits = artifact.dequantized_bits > 0 ? static_cast<double>(artifact.dequantized_bits) : 32;
  for (const auto& [role, parameters] : model.parameters) {
    const DTypeInfo& type = info(parameters.weight.dtype());
    bits = std::min(bits, 8.0 * static_cast<double>(type.block_bytes) / static_cast<double>(type.block_values));
  }
  return {artifact, model.spec.vocabulary_size, model.spec.context_length, bits,
          [model](ThreadPool& pool) { return served_logits(model, pool); }};
}

/// onnxruntime-genai reads neither of transformers' configs, so end tokens that only they name do not count.
Checkpoint with_genai_end_tokens(Checkpoint artifact, const Field& end_tokens) {
  const std::string origin = artifact.files.find(genai_config_name)->second->name();
  artifact.files["generation_config.json"] = bytes_in_memory(origin, dump_json({{"eos_token_id", end_tokens.json()}}));
  if (artifact.config) {
    Json config = *artifact.config;
    config.erase("eos_token_id");
    artifact.config = std::make_shared<const Json>(std::move(config));
  }
  return artifact;
}

RunnableArtifact runnable_in_onnx_runtime(const Checkpoint& artifact, const ModelSpec& source) {
  const Field stated = side_document(artifact.files, genai_config_name)["model"];
  const auto size = [](const Field& field, std::size_t if_absent) {
    return field ? static_cast<std::size_t>(field.integer(1, INT32_MAX)) : if_absent;
  };
  const std::filesystem::path graph = artifact.origin;
  const OnnxGraphSummary summary = summarize_onnx_graph(*open_file(graph));
  const std::size_t vocabulary_size = size(stated["vocab_size"], source.vocabulary_size);
  const std::size_t head_size = size(stated["decoder"]["head_size"], source.head_size);
  const PrefillRuns runs{logit_rows_at_once(vocabulary_size), rotation_switch_tokens(source)};
  return {stated ? with_genai_end_tokens(artifact, stated["eos_token_id"]) : artifact,
          vocabulary_size,
          size(stated["context_length"], source.context_length),
          static_cast<double>(summary.weight_bits),
          [=](ThreadPool& pool) { return onnx_logits(graph, {vocabulary_size, head_size, pool.size()}, runs); },
          genai_config_mismatch(stated, graph, summary, source)};
}

}  // namespace

RunnableArtifact runnable_artifact(const Checkpoint& artifact, const ModelSpec& source) {
  return artifact.format == "onnx" ? runnable_in_onnx_runtime(artifact, source) : runnable_in_engine(artifact);
}

std::size_t rotation_switch_tokens(const ModelSpec& spec) {
  const RotaryScaling& scaling = spec.rotary_scaling;
  return scaling.kind == RotaryScaling::Kind::longrope ? scaling.original_context_length + 1 : 0;
}

}  // namespace slipway
