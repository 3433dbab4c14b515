#include "model/config.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "model/architecture.h"

namespace slipway {
namespace {

// Far above any real model, and low enough that no product of sizes overflows.
constexpr std::size_t max_size = 1 << 24;
constexpr std::size_t max_layers = 4096;

constexpr std::pair<std::string_view, Activation> activation_names[] = {
    {"silu", Activation::silu},           {"swish", Activation::silu},
    {"gelu_new", Activation::gelu_tanh},  {"gelu_pytorch_tanh", Activation::gelu_tanh},
    {"gelu_fast", Activation::gelu_tanh},
};

std::string_view activation_name(Activation activation) {
  return std::ranges::find(activation_names, activation, [](const auto& row) { return row.second; })->first;
}

/// Null if the key is absent or null.
const Json* find(const Json& object, std::string_view key) {
  const auto found = object.find(key);
  return found == object.end() || found->is_null() ? nullptr : &*found;
}

Error wrong(std::string_view key, const Json& value, std::string_view wanted) {
  return Error{Kind::bad_input, "'{}' is {:.200}, but must be {}", key, dump_json(value), wanted};
}

Error unsupported(std::string_view key, const Json& value, std::string_view supported) {
  return Error{Kind::bad_input, "'{}' is {:.200}, which is not supported; only {} is", key, dump_json(value),
               supported};
}

bool read_flag(const Json& config, std::string_view key, bool fallback) {
  const Json* value = find(config, key);
  if (value != nullptr && !value->is_boolean()) throw wrong(key, *value, "true or false");
  return value == nullptr ? fallback : value->get<bool>();
}

double read_positive(const Json& config, std::string_view key, double fallback) {
  const Json* value = find(config, key);
  if (value == nullptr) return fallback;
  const double number = value->is_number() ? value->get<double>() : 0;
  if (std::isnan(number) || number < 1e-37 || number > 1e37)
    throw wrong(key, *value, "a positive number that fits in f32");
  return number;
}

std::size_t read_size(const Json& config, const ConfigKey<std::size_t>& key) {
  const Json* value = find(config, key.name);
  if (value == nullptr) return key.fallback;
  const std::size_t limit = key.field == &ModelSpec::layers ? max_layers : max_size;
  const std::size_t size = value->is_number_integer() ? value->get<std::size_t>() : 0;
  if (size < 1 || size > limit) throw wrong(key.name, *value, fmt::format("a whole number from 1 to {}", limit));
  return size;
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

/// transformers 5 gathers in `rope_parameters` what earlier versions spread over `rope_scaling` and the top level.
void read_rotation(const Json& config, ModelSpec& spec) {
  const auto read_from = [&](const Json& settings) {
    spec.rotary_base = read_positive(settings, "rope_theta", spec.rotary_base);
    const Json* share = find(settings, "partial_rotary_factor");
    if (share != nullptr && *share != 1) throw unsupported("partial_rotary_factor", *share, "1");
  };
  read_from(config);
  for (const std::string_view key : {"rope_scaling", "rope_parameters"}) {
    const Json* settings = find(config, key);
    if (settings == nullptr) continue;
    if (!settings->is_object()) throw wrong(key, *settings, "an object");
    if (settings->empty()) continue;
    const Json* type = find(*settings, settings->contains("rope_type") ? "rope_type" : "type");
    if (type != nullptr && *type != "default") throw unsupported(key, *settings, "RoPE without scaling");
    read_from(*settings);
    break;
  }
  if (spec.head_size % 2 != 0) throw Error{Kind::bad_input, "RoPE needs an even head size, not {}", spec.head_size};
  spec.rotary_size = spec.head_size;
}

void refuse_other_computations(const Json& config, const Architecture& architecture) {
  for (const auto& [key, value] : architecture.fixed_options) {
    if (read_flag(config, key, value) != value) throw unsupported(key, !value, value ? "true" : "false");
  }
  if (const Json* quantization = find(config, "quantization_config")) {
    throw unsupported("quantization_config", *quantization, "the model from before it was quantized");
  }
  if (const Json* name = find(config, architecture.activation.name)) {
    const auto matches = [&](const auto& row) {
      return *name == row.first && row.second == architecture.activation.fallback;
    };
    if (std::ranges::none_of(activation_names, matches)) {
      throw unsupported(architecture.activation.name, *name, activation_name(architecture.activation.fallback));
    }
  }
  if (const Json* classes = find(config, "architectures")) {
    for (const Json& name : *classes) {
      if (!name.is_string()) throw wrong("architectures", *classes, "a list of class names");
      const auto& text = name.get_ref<const std::string&>();
      if (text.contains("Classification") || text.contains("QuestionAnswering") || text.contains("DoubleHeads")) {
        throw unsupported("architectures", *classes, architecture.model_class);
      }
    }
  }
}

}  // namespace

ModelSpec read_config(const Json& config) {
  const Json* model_type = find(config, "model_type");
  if (model_type == nullptr) throw Error{Kind::bad_input, "'model_type' is missing, so the architecture is unknown"};
  if (!model_type->is_string()) throw wrong("model_type", *model_type, "a string");
  const Architecture& architecture = architecture_named(model_type->get_ref<const std::string&>());
  refuse_other_computations(config, architecture);

  ModelSpec spec = architecture.traits;
  spec.architecture = architecture.model_type;
  spec.activation = architecture.activation.fallback;
  spec.norm_epsilon =
      static_cast<float>(read_positive(config, architecture.epsilon.name, architecture.epsilon.fallback));
  for (const auto& key : architecture.sizes) spec.*key.field = read_size(config, key);
  for (const auto& key : architecture.flags) spec.*key.field = read_flag(config, key.name, key.fallback);
  derive_sizes(spec);
  if (spec.positions == Positions::rotary) read_rotation(config, spec);
  return spec;
}

Json write_config(const ModelSpec& spec) {
  const Architecture& architecture = architecture_named(spec.architecture);
  Json config;
  config["architectures"].push_back(architecture.model_class);
  config["model_type"] = architecture.model_type;
  for (const auto& key : architecture.sizes) config[key.name] = spec.*key.field;
  for (const auto& key : architecture.flags) config[key.name] = spec.*key.field;
  config[architecture.epsilon.name] = spec.norm_epsilon;
  config[architecture.activation.name] = activation_name(spec.activation);
  if (spec.positions == Positions::rotary) config["rope_theta"] = spec.rotary_base;
  return config;
}

}  // namespace slipway
