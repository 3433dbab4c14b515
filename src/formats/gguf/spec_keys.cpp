#include "formats/gguf/spec_keys.h"

#include <algorithm>
#include <utility>

#include "formats/gguf/graph_limits.h"
#include "formats/gguf/rotary_keys.h"
#include "model/config.h"
#include "model/rotation.h"

namespace slipway {
namespace {

struct SizeKey {
  std::string_view name;
  std::size_t ModelSpec::* field;
  /// Null if the key is required. Sees the fields of the rows above it.
  std::size_t (*fallback)(const ModelSpec&) = nullptr;
};

constexpr SizeKey size_keys[] = {
    {"context_length", &ModelSpec::context_length},
    {"block_count", &ModelSpec::layers},
    {"embedding_length", &ModelSpec::width},
    {"feed_forward_length", &ModelSpec::mlp_width},
    {"attention.head_count", &ModelSpec::heads},
    {"attention.head_count_kv", &ModelSpec::kv_heads, [](const ModelSpec& spec) { return spec.heads; }},
    {"attention.key_length", &ModelSpec::head_size, [](const ModelSpec& spec) { return spec.width / spec.heads; }},
    {"vocab_size", &ModelSpec::vocabulary_size, [](const ModelSpec& spec) { return spec.vocabulary_size; }},
};

std::string_view epsilon_key(const ModelSpec& spec) {
  return spec.norm == Norm::rms ? "attention.layer_norm_rms_epsilon" : "attention.layer_norm_epsilon";
}

constexpr std::pair<const char*, float ModelSpec::*> softcap_keys[] = {
    {"attn_logit_softcapping", &ModelSpec::attention_softcap},
    {"final_logit_softcapping", &ModelSpec::logit_softcap},
};

constexpr const char* window_key = "attention.sliding_window";
constexpr const char* period_key = "attention.sliding_window_pattern";
/// Tells apart the families that share a graph in llama.cpp, which ignores it.
constexpr const char* model_type_key = "slipway.model_type";
/// The model's own values, where the keys that llama.cpp reads state no window and a context cut to fit.
constexpr const char* own_context_key = "slipway.context_length";
constexpr const char* own_window_key = "slipway.sliding_window";
constexpr const char* own_layers_key = "slipway.sliding_layers";

/// Keys that other tools write, with the values at which they change nothing.
GgufMetadata harmless_keys(const ModelSpec& spec) {
  GgufMetadata keys;
  keys["attention.causal"] = true;
  keys["attention.value_length"] = keys["rope.dimension_count"] = static_cast<std::int64_t>(spec.head_size);
  keys["expert_count"] = keys["expert_used_count"] = std::int64_t{0};
  keys["rope.freq_base"] = keys["rope.freq_base_swa"] = spec.rotary_base;
  keys["rope.scaling.type"] = "none";
  keys["rope.scaling.factor"] = keys["rope.scale_linear"] = keys["rope.scaling.attn_factor"] = 1.0;
  keys["rope.scaling.yarn_ext_factor"] = 1.0;
  keys["rope.scaling.yarn_attn_factor"] = double{static_cast<float>(spec.rotary_scaling.amplitude)};
  keys["rope.scaling.yarn_beta_fast"] = yarn_beta_fast;
  keys["rope.scaling.yarn_beta_slow"] = yarn_beta_slow;
  return keys;
}

void refuse_other_keys(const GgufMetadata& metadata, const std::string& prefix, const ModelSpec& spec) {
  const GgufMetadata harmless = harmless_keys(spec);
  std::vector<std::string> others;
  for (const auto& [key, value] : metadata) {
    if (!key.starts_with(prefix)) continue;
    const auto allowed = harmless.find(key.substr(prefix.size()));
    if (allowed == harmless.end() || allowed->second != value) others.push_back(fmt::format("{:?}", key));
  }
  if (!others.empty()) {
    throw Error{Kind::bad_input, "has settings that change the computation and are not supported: {}",
                format_list(others)};
  }
}

void read_from_tensors(std::span<const NamedTensor> tensors, const Architecture& architecture, ModelSpec& spec) {
  const auto has = [&](std::string_view name) { return std::ranges::contains(tensors, name, &NamedTensor::name); };
  spec.tied_head = !has("output.weight") && architecture.gguf.own_head != GgufConventions::Presence::always;
  spec.qkv_bias |= has("blk.0.attn_q.bias") || has("blk.0.attn_qkv.bias");
  spec.attention_output_bias |= has("blk.0.attn_output.bias");
  spec.mlp_bias |= has("blk.0.ffn_up.bias");
  const auto embedding = std::ranges::find(tensors, "token_embd.weight", &NamedTensor::name);
  if (embedding != tensors.end() && !embedding->tensor.shape().empty()) {
    spec.vocabulary_size = embedding->tensor.shape().front();
  }
}

template <typename T>
T required(std::optional<T> value, std::string_view key) {
  if (!value) throw Error{Kind::bad_input, "the metadata key {:?} is missing", key};
  return *std::move(value);
}

void put_windows(GgufMetadata& metadata, const std::string& prefix, const Architecture& architecture,
                 const ModelSpec& spec) {
  if (const auto period = sliding_period(spec)) {
    metadata[prefix + window_key] = static_cast<std::int64_t>(spec.sliding_window);
    if (period != architecture.windows.period) metadata[prefix + period_key] = static_cast<std::int64_t>(*period);
  } else if (architecture.gguf.always_slides) {
    metadata[prefix + window_key] = static_cast<std::int64_t>(spec.context_length);
  }
}

/// A window is applied as the model was trained with it, even where llama.cpp reads the key and does not.
void take_windows(GgufMetadata& metadata, const std::string& prefix, const Architecture& architecture,
                  ModelSpec& spec) {
  const WindowRules& rules = architecture.windows;
  if (rules.layers == WindowRules::Layers::none || rules.layers == WindowRules::Layers::upper) return;
  spec.sliding_window = take<std::int64_t>(metadata, prefix + window_key)
                            .value_or(architecture.gguf.always_slides ? rules.default_window : 0);
  // A period of 0 means that every layer slides.
  const std::size_t period =
      architecture.gguf.slides ? take<std::int64_t>(metadata, prefix + period_key).value_or(rules.period) : 0;
  if (spec.sliding_window == 0 || spec.layers > max_layers) return;
  spec.sliding_layers = periodic_layers(spec.layers, period == 0 ? spec.layers + 1 : period);
}

void put_own_windows(GgufMetadata& metadata, const ModelSpec& spec) {
  metadata[own_context_key] = static_cast<std::int64_t>(spec.context_length);
  metadata[own_window_key] = static_cast<std::int64_t>(spec.sliding_window);
  metadata[own_layers_key] = std::vector<std::int32_t>(spec.sliding_layers.begin(), spec.sliding_layers.end());
}

/// Comes after the rotation is read, since such a file states one rotation for all layers.
void take_own_windows(GgufMetadata& metadata, const Architecture& architecture, ModelSpec& spec) {
  const auto slides = take<std::vector<std::int32_t>>(metadata, own_layers_key);
  if (!slides) return;
  if (architecture.windows.layers == WindowRules::Layers::none || slides->size() != spec.layers) {
    throw Error{Kind::bad_input, "the metadata key {:?} does not fit a {} model of {} layers", own_layers_key,
                architecture.model_type, spec.layers};
  }
  spec.sliding_layers.assign(slides->begin(), slides->end());
  spec.sliding_window = required(take<std::int64_t>(metadata, own_window_key), own_window_key);
  spec.context_length = required(take<std::int64_t>(metadata, own_context_key), own_context_key);
}

}  // namespace

void put_spec(GgufMetadata& metadata, const ModelSpec& spec) {
  const Architecture& architecture = architecture_named(spec.architecture);
  const ModelSpec stored = spec_in_gguf(spec);
  const std::string name{architecture.gguf.name};
  metadata["general.architecture"] = name;
  if (&architecture_in_gguf(name) != &architecture) metadata[model_type_key] = spec.architecture;

  const std::string prefix = name + '.';
  const auto put = [&](std::string_view key, const GgufValue& value) { metadata[prefix + std::string{key}] = value; };
  for (const SizeKey& key : size_keys) put(key.name, static_cast<std::int64_t>(stored.*key.field));
  put("attention.value_length", static_cast<std::int64_t>(stored.head_size));
  put(epsilon_key(stored), double{stored.norm_epsilon});
  for (const auto& [key, field] : softcap_keys) {
    if (stored.*field != 0) put(key, double{stored.*field});
  }
  put_windows(metadata, prefix, architecture, stored);
  if (stored.sliding_layers != spec.sliding_layers) put_own_windows(metadata, spec);
  if (stored.positions == Positions::rotary) put_rotation(metadata, prefix, stored);
}

const Architecture& take_architecture(GgufMetadata& metadata) {
  const std::string name = required(take<std::string>(metadata, "general.architecture"), "general.architecture");
  const auto model_type = take<std::string>(metadata, model_type_key);
  const Architecture& architecture = model_type ? architecture_named(*model_type) : architecture_in_gguf(name);
  if (architecture.gguf.name != name) {
    throw Error{Kind::bad_input, "the metadata key {:?} is {:?}, which is not stored as {:?}", model_type_key,
                architecture.model_type, name};
  }
  return architecture;
}

ModelSpec take_spec(const Architecture& architecture, GgufMetadata& metadata, std::vector<NamedTensor>& tensors) {
  const std::string prefix = fmt::format("{}.", architecture.gguf.name);
  ModelSpec spec = architecture.defaults;
  spec.architecture = architecture.model_type;
  read_from_tensors(tensors, architecture, spec);

  for (const auto& [suffix, field, fallback] : size_keys) {
    const std::string key = prefix + std::string{suffix};
    const auto stored = take<std::int64_t>(metadata, key);
    const auto size =
        !stored && fallback != nullptr ? static_cast<std::int64_t>(fallback(spec)) : required(stored, key);
    if (size < 1) throw Error{Kind::bad_input, "the metadata key {:?} is {}, but must be positive", key, size};
    spec.*field = size;
  }
  const std::string epsilon = prefix + std::string{epsilon_key(spec)};
  spec.norm_epsilon = static_cast<float>(required(take<double>(metadata, epsilon), epsilon));
  spec.attention_scale = gguf_attention_scale(spec);
  for (const auto& [key, field] : softcap_keys) {
    if (!std::ranges::contains(architecture.softcaps, field, &ConfigKey<float>::field)) continue;
    spec.*field = static_cast<float>(take<double>(metadata, prefix + key).value_or(spec.*field));
  }
  take_windows(metadata, prefix, architecture, spec);
  if (spec.positions == Positions::rotary) take_rotation(metadata, prefix, tensors, spec);
  take_own_windows(metadata, architecture, spec);
  refuse_other_keys(metadata, prefix, spec);
  return spec;
}

}  // namespace slipway
