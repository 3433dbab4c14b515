#include "formats/onnx/package.h"

#include <nlohmann/json.hpp>
#include <yaml-cpp/emitter.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "formats/onnx/package_tokenizer.h"
#include "formats/onnx/ports.h"
#include "tensor/side_document.h"

namespace slipway {
namespace {

/// onnxruntime-genai treats all decoders alike, except that under a LongRoPE family's own name it fills the cache anew
/// when a text outgrows the original context, as transformers does.
std::string genai_model_type(const ModelSpec& spec) {
  return spec.rotary_scaling.kind == RotaryScaling::Kind::longrope ? spec.architecture : "decoder";
}

/// The ids that `documents` give under `key`, then the `others`, each once. Ids outside the vocabulary are left out,
/// since onnxruntime-genai indexes the logits with them.
std::vector<Token> genai_token_ids(const ModelSpec& spec, std::span<const Field> documents, std::string_view key,
                                   std::span<const Token> others) {
  std::vector<Token> ids;
  const auto add = [&](std::int64_t id) {
    if (id >= 0 && std::cmp_less(id, spec.vocabulary_size) && !std::ranges::contains(ids, id)) {
      ids.push_back(static_cast<Token>(id));
    }
  };
  for (const Field& document : documents) {
    const Field given = document[key];
    for (const Field& id : given && !given.is_list() ? std::vector{given} : given.items()) add(id.integer());
  }
  std::ranges::for_each(others, add);
  return ids;
}

Json genai_special_tokens(const ModelSpec& spec, const PackagedTokenizer& tokenizer, std::span<const Field> documents) {
  const std::vector<Token> ends = genai_token_ids(spec, documents, "eos_token_id", tokenizer.end_tokens);
  const auto first = [&](std::optional<Token> own, std::string_view key) {
    const std::vector<Token> ids = genai_token_ids(spec, documents, key, own ? std::vector{*own} : ends);
    return ids.empty() ? 0 : ids.front();
  };
  Json tokens = {{"bos_token_id", first(tokenizer.bos, "bos_token_id")},
                 {"pad_token_id", first(tokenizer.padding, "pad_token_id")}};
  if (!ends.empty()) tokens["eos_token_id"] = ends.size() == 1 ? Json(ends.front()) : Json(ends);
  return tokens;
}

Json genai_decoder(const ModelSpec& spec, const OnnxPackageOptions& options) {
  Json providers = Json::array();
  if (options.cuda) providers.push_back(Json::object({{"cuda", Json::object({{"enable_cuda_graph", "0"}})}}));
  return {{"filename", "model.onnx"},
          {"session_options", {{"log_id", "onnxruntime-genai"}, {"provider_options", providers}}},
          {"hidden_size", spec.width},
          {"head_size", spec.head_size},
          {"num_attention_heads", spec.heads},
          {"num_key_value_heads", spec.kv_heads},
          {"num_hidden_layers", spec.layers},
          {"inputs",
           {{"input_ids", onnx_ports::tokens},
            {"attention_mask", onnx_ports::mask},
            {"past_key_names", "past_key_values.%d.key"},
            {"past_value_names", "past_key_values.%d.value"}}},
          {"outputs",
           {{"logits", onnx_ports::logits},
            {"present_key_names", "present.%d.key"},
            {"present_value_names", "present.%d.value"}}}};
}

/// What `generation` leaves out has transformers' default.
Json genai_search(const ModelSpec& spec, const Field& generation) {
  constexpr double largest = std::numeric_limits<float>::max();
  const std::int64_t top_k = generation["top_k"].optional_integer(INT32_MIN, INT32_MAX).value_or(50);
  return {{"max_length", spec.context_length},
          {"past_present_share_buffer", true},
          {"do_sample", generation["do_sample"].flag(false)},
          {"temperature", generation["temperature"].number(0, largest, 1)},
          {"top_k", std::clamp<std::int64_t>(top_k, 0, static_cast<std::int64_t>(spec.vocabulary_size))},
          {"top_p", generation["top_p"].number(0, 1, 1)},
          {"repetition_penalty", generation["repetition_penalty"].number(0, largest, 1)}};
}

std::string genai_config_text(const Checkpoint& source, const ModelSpec& spec, const OnnxPackageOptions& options,
                              const PackagedTokenizer& tokenizer) {
  const Field generation = side_document(source.files, "generation_config.json");
  const Field config{source.origin + ": config.json", source.config};
  Json model = {
      {"type", genai_model_type(spec)}, {"vocab_size", spec.vocabulary_size}, {"context_length", spec.context_length}};
  model.update(genai_special_tokens(spec, tokenizer, std::vector{generation, config}));
  model["decoder"] = genai_decoder(spec, options);
  const Json whole = {{"model", model}, {"search", genai_search(spec, generation ? generation : config)}};
  return dump_json(whole, 2) + '\n';
}

void emit_cache_ports(YAML::Emitter& yaml, const char* key, decltype(onnx_ports::past) port, std::size_t layers) {
  yaml << key << YAML::BeginSeq;
  for (std::size_t layer = 0; layer < layers; ++layer) {
    yaml << port(layer, "key") << port(layer, "value");
  }
  yaml << YAML::EndSeq;
}

std::string inference_metadata_text(const ModelSpec& spec) {
  const char* attention = spec.kv_heads < spec.heads ? "grouped_query_attention" : "multi_head_attention";
  YAML::Emitter yaml;
  yaml << YAML::BeginMap << "schema_version" << "v1";
  yaml << "required_capabilities" << YAML::BeginSeq << "kv_cache" << attention << YAML::EndSeq;
  yaml << "model" << YAML::BeginMap;
  yaml << "vocab_size" << spec.vocabulary_size << "max_sequence_length" << spec.context_length;

  yaml << "attention" << YAML::BeginMap << "type" << attention << "num_attention_heads" << spec.heads;
  yaml << "num_kv_heads" << spec.kv_heads << "head_dim" << spec.head_size;
  // A runtime may drop from every layer's cache what is outside this window.
  if (std::cmp_equal(std::ranges::count(spec.sliding_layers, true), spec.layers)) {
    yaml << "sliding_window" << spec.sliding_window;
  }
  yaml << YAML::EndMap;

  yaml << "io" << YAML::BeginMap << "token_input" << onnx_ports::tokens << "attention_mask_input" << onnx_ports::mask;
  yaml << "logits_output" << onnx_ports::logits << "aliasing" << "permitted";
  emit_cache_ports(yaml, "kv_inputs", onnx_ports::past, spec.layers);
  emit_cache_ports(yaml, "kv_outputs", onnx_ports::present, spec.layers);
  yaml << YAML::EndMap << YAML::EndMap << YAML::EndMap;
  return std::string{yaml.c_str()} + '\n';
}

}  // namespace

SideFiles onnx_package_files(const Checkpoint& source, const ModelSpec& spec, const OnnxPackageOptions& options) {
  const PackagedTokenizer tokenizer = package_tokenizer(source);
  SideFiles files = tokenizer.files;
  const auto add = [&](std::string_view name, std::string text) {
    files[std::string{name}] = bytes_in_memory(std::string{name}, std::move(text));
  };
  add(genai_config_name, genai_config_text(source, spec, options, tokenizer));
  add(inference_metadata_name, inference_metadata_text(spec));
  return files;
}

}  // namespace slipway
