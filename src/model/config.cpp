#include "model/config.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <memory>

#include "base/error.h"
#include "model/config_parts.h"

namespace slipway {
namespace {

constexpr std::pair<std::string_view, Activation> activation_names[] = {
    {"silu", Activation::silu},           {"swish", Activation::silu},
    {"gelu_new", Activation::gelu_tanh},  {"gelu_pytorch_tanh", Activation::gelu_tanh},
    {"gelu_fast", Activation::gelu_tanh}, {"gelu", Activation::gelu},
};

constexpr std::string_view query_scalar_key = "query_pre_attn_scalar";

std::string_view activation_name(Activation activation) {
  return std::ranges::find(activation_names, activation, [](const auto& row) { return row.second; })->first;
}

[[noreturn]] void refuse_value(const Field& field, std::string_view supported) {
  field.fail(fmt::format("is {:.200}, which is not supported; only {} is", dump_json(field.json()), supported));
}

void read_size(const Field& config, const ConfigKey<std::size_t>& key, ModelSpec& spec) {
  const Field size = config[key.name];
  if (size) {
    spec.*key.field = size.integer(1, key.field == &ModelSpec::layers ? std::int64_t{max_layers} : max_config_size);
  } else if (size.is_given() && (key.field == &ModelSpec::kv_heads || key.field == &ModelSpec::rotary_size)) {
    spec.*key.field = 0;  // Null asks for the derived size, where a missing key has the family's default.
  }
}

void derive_sizes(ModelSpec& spec) {
  if (spec.head_size == 0 && spec.width % spec.heads != 0) {
    throw Error{Kind::bad_input, "a width of {} does not divide into {} attention heads", spec.width, spec.heads};
  }
  if (spec.head_size == 0) spec.head_size = spec.width / spec.heads;
  if (spec.kv_heads == 0) spec.kv_heads = spec.heads;
  if (spec.mlp_width == 0) spec.mlp_width = 4 * spec.width;
  if (spec.heads % spec.kv_heads != 0) {
    throw Error{Kind::bad_input, "{} attention heads cannot share {} key-value heads evenly", spec.heads,
                spec.kv_heads};
  }
}

void read_scales(const Field& config, const Architecture& architecture, ModelSpec& spec) {
  for (const auto& [name, field] : architecture.softcaps) {
    if (config[name].is_given()) spec.*field = static_cast<float>(positive_number(config[name], 0));
  }
  if (architecture.scales_embedding) spec.embedding_scale = static_cast<float>(std::sqrt(spec.width));
  if (architecture.default_query_scalar == 0) return;
  const double scalar = positive_number(config[query_scalar_key], architecture.default_query_scalar);
  if (scalar != static_cast<double>(spec.head_size)) spec.attention_scale = static_cast<float>(1 / std::sqrt(scalar));
}

void write_scales(const ModelSpec& spec, const Architecture& architecture, Json& config) {
  for (const auto& [name, field] : architecture.softcaps) config[name] = spec.*field == 0 ? Json() : Json(spec.*field);
  if (architecture.default_query_scalar == 0) return;
  const double scale = spec.attention_scale;
  const double scalar = scale == 0 ? static_cast<double>(spec.head_size) : 1 / (scale * scale);
  // transformers takes only a whole number.
  const bool whole = scalar < max_config_size && std::abs(scalar - std::round(scalar)) < 1e-6 * scalar;
  config[query_scalar_key] = whole ? Json(std::lround(scalar)) : Json(scalar);
}

void refuse_other_computations(const Field& config, const Architecture& architecture) {
  for (const auto& [key, value] : architecture.fixed_options) {
    if (config[key].flag(value) != value) refuse_value(config[key], value ? "true" : "false");
  }
  for (const std::string_view key : architecture.refused_keys) {
    if (config[key] && !config[key].json().empty()) refuse_value(config[key], "null");
  }
  if (const Field quantization = config["quantization_config"]) {
    refuse_value(quantization, "the model from before it was quantized");
  }
  if (const Field name = config[architecture.activation_key]) {
    const Activation activation = architecture.defaults.activation;
    const auto matches = [&](const auto& row) { return name.json() == row.first && row.second == activation; };
    if (std::ranges::none_of(activation_names, matches)) refuse_value(name, activation_name(activation));
  }
}

void refuse_other_heads(const Field& config, const Architecture& architecture) {
  for (const Field& name : config["architectures"].items()) {
    const std::string& text = name.text();
    if (text.contains("Classification") || text.contains("QuestionAnswering") || text.contains("DoubleHeads")) {
      refuse_value(config["architectures"], architecture.model_class);
    }
  }
}

Field config_root(const Json& config) { return {"", std::shared_ptr<const Json>{std::shared_ptr<void>{}, &config}}; }

}  // namespace

ModelSpec read_config(const Json& config) {
  const Field root = config_root(config);
  if (!root["model_type"]) throw Error{Kind::bad_input, "'model_type' is missing, so the architecture is unknown"};
  const Architecture& architecture = architecture_named(root["model_type"].text());
  refuse_other_heads(root, architecture);
  return read_spec(config, architecture);
}

ModelSpec read_spec(const Json& config, const Architecture& architecture) {
  const Field root = config_root(config);
  refuse_other_computations(root, architecture);
  ModelSpec spec = architecture.defaults;
  spec.architecture = architecture.model_type;
  spec.norm_epsilon = static_cast<float>(positive_number(root[architecture.epsilon_key], spec.norm_epsilon));
  for (const auto& key : architecture.sizes) read_size(root, key, spec);
  for (const auto& key : architecture.size_aliases) read_size(root, key, spec);
  for (const auto& [name, field] : architecture.flags) spec.*field = root[name].flag(spec.*field);
  derive_sizes(spec);
  read_scales(root, architecture, spec);
  read_windows(root, architecture.windows, spec);
  if (spec.positions == Positions::rotary) read_rotation(root, architecture.rotary, spec);
  return spec;
}

Json write_config(const ModelSpec& spec) {
  const Architecture& architecture = architecture_named(spec.architecture);
  Json config;
  config["architectures"].push_back(architecture.model_class);
  config["model_type"] = architecture.model_type;
  for (const auto& key : architecture.sizes) config[key.name] = spec.*key.field;
  for (const auto& key : architecture.flags) config[key.name] = spec.*key.field;
  config[architecture.epsilon_key] = spec.norm_epsilon;
  config[architecture.activation_key] = activation_name(spec.activation);
  write_scales(spec, architecture, config);
  write_windows(spec, architecture.windows, config);
  write_rotation(spec, architecture.rotary, config);
  return config;
}

}  // namespace slipway
