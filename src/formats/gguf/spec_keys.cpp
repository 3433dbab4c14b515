#include "formats/gguf/spec_keys.h"

#include <algorithm>

#include "model/architecture.h"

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

/// Keys whose value must be the head size.
std::vector<std::string_view> head_size_keys(const ModelSpec& spec) {
  if (spec.positions != Positions::rotary) return {"attention.value_length"};
  return {"attention.value_length", "rope.dimension_count"};
}

/// Keys that other tools write, with the values at which they change nothing.
GgufMetadata harmless_keys(const ModelSpec& spec) {
  GgufMetadata keys;
  keys["attention.causal"] = true;
  keys["expert_count"] = keys["expert_used_count"] = std::int64_t{0};
  keys["rope.scaling.type"] = "none";
  keys["rope.scaling.factor"] = keys["rope.scale_linear"] = 1.0;
  for (const std::string_view key : head_size_keys(spec)) keys.emplace(key, static_cast<std::int64_t>(spec.head_size));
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

void read_from_tensors(std::span<const GgufTensor> tensors, ModelSpec& spec) {
  const auto has = [&](std::string_view name) { return std::ranges::contains(tensors, name, &GgufTensor::name); };
  spec.tied_head = !has("output.weight");
  spec.qkv_bias |= has("blk.0.attn_q.bias");
  spec.attention_output_bias |= has("blk.0.attn_output.bias");
  spec.mlp_bias |= has("blk.0.ffn_up.bias");
  if (has("rope_freqs.weight"))
    throw Error{Kind::bad_input, "has RoPE scaling (rope_freqs.weight), which is not supported"};
  const auto embedding = std::ranges::find(tensors, "token_embd.weight", &GgufTensor::name);
  if (embedding != tensors.end() && !embedding->shape.empty()) spec.vocabulary_size = embedding->shape.front();
}

template <typename T>
T required(std::optional<T> value, std::string_view key) {
  if (!value) throw Error{Kind::bad_input, "the metadata key {:?} is missing", key};
  return *std::move(value);
}

}  // namespace

void put_spec(GgufMetadata& metadata, const ModelSpec& spec) {
  const std::string name{architecture_named(spec.architecture).gguf.name};
  metadata["general.architecture"] = name;
  const auto put = [&](std::string_view key, const GgufValue& value) {
    metadata[fmt::format("{}.{}", name, key)] = value;
  };
  for (const SizeKey& key : size_keys) put(key.name, static_cast<std::int64_t>(spec.*key.field));
  for (const std::string_view key : head_size_keys(spec)) put(key, static_cast<std::int64_t>(spec.head_size));
  put(epsilon_key(spec), double{spec.norm_epsilon});
  if (spec.positions == Positions::rotary) put("rope.freq_base", spec.rotary_base);
}

ModelSpec take_spec(GgufMetadata& metadata, std::span<const GgufTensor> tensors) {
  const std::string name = required(take<std::string>(metadata, "general.architecture"), "general.architecture");
  const Architecture& architecture = architecture_in_gguf(name);
  const std::string prefix = name + '.';
  ModelSpec spec = architecture.traits;
  spec.architecture = architecture.model_type;
  spec.activation = architecture.activation.fallback;
  read_from_tensors(tensors, spec);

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
  spec.rotary_base = take<double>(metadata, prefix + "rope.freq_base").value_or(spec.rotary_base);
  refuse_other_keys(metadata, prefix, spec);
  return spec;
}

}  // namespace slipway
