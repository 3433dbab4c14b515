#include "formats/gguf/rotary_keys.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <utility>

#include "model/architecture.h"
#include "model/rotation.h"

namespace slipway {
namespace {

using RopeKind = RotaryScaling::Kind;

constexpr double llama_cpp_default_base = 10000;
constexpr const char* divisors_name = "rope_freqs.weight";
constexpr const char* short_divisors_name = "rope_factors_short.weight";
constexpr const char* long_divisors_name = "rope_factors_long.weight";

/// What the spec's scaling divides each frequency by.
std::vector<float> frequency_divisors(ModelSpec spec) {
  const std::vector<float> scaled = rotation(spec, false, false).frequencies;
  spec.rotary_scaling = {};
  std::vector<float> divisors = rotation(spec, false, false).frequencies;
  for (std::size_t pair = 0; pair < divisors.size(); ++pair) divisors[pair] /= scaled[pair];
  return divisors;
}

std::optional<std::vector<float>> take_divisors(std::vector<NamedTensor>& tensors, std::string_view name,
                                                const ModelSpec& spec) {
  const auto found = std::ranges::find(tensors, name, &NamedTensor::name);
  if (found == tensors.end()) return std::nullopt;
  if (const Shape wanted{spec.rotary_size / 2}; found->tensor.shape() != wanted || wanted.front() == 0) {
    throw Error{Kind::bad_input, "tensor {:?} is {}, not {}", name, format_shape(found->tensor.shape()),
                format_shape(wanted)};
  }
  std::vector<float> values = found->tensor.to_f32();
  tensors.erase(found);
  return values;
}

/// Llama 3's scaling if that gives these divisors. Any others are LongRoPE with one list for every length.
RotaryScaling scaling_with_divisors(const std::vector<float>& divisors, double amplitude,
                                    std::optional<std::int64_t> original_context, ModelSpec spec) {
  constexpr std::int64_t llama3_context = 8192;
  spec.rotary_scaling = {.kind = RopeKind::llama3,
                         .factor = std::round(divisors.back() * 1e3) / 1e3,
                         .original_context_length = static_cast<std::size_t>(original_context.value_or(llama3_context)),
                         .low_frequency_factor = 1,
                         .high_frequency_factor = 4};
  const auto close = [](float a, float b) { return std::abs(a - b) <= 1e-5F * b; };
  if (amplitude == 1 && std::ranges::equal(frequency_divisors(spec), divisors, close)) return spec.rotary_scaling;
  return {.kind = RopeKind::longrope,
          .original_context_length = spec.context_length,
          .amplitude = amplitude,
          .short_factors = divisors,
          .long_factors = divisors};
}

/// `prefix` ends in "rope.".
RotaryScaling take_scaling(GgufMetadata& metadata, const std::string& prefix, std::vector<NamedTensor>& tensors,
                           const ModelSpec& spec) {
  using Divisors = GgufConventions::Divisors;
  const Divisors readable = architecture_named(spec.architecture).gguf.divisors;
  const std::string type = take<std::string>(metadata, prefix + "scaling.type").value_or("linear");
  const auto original = take<std::int64_t>(metadata, prefix + "scaling.original_context_length");
  const std::size_t original_context = original.value_or(spec.context_length);
  const auto take_amplitude = [&] { return take<double>(metadata, prefix + "scaling.attn_factor").value_or(1); };
  const auto take_factor = [&] {
    const auto old = take<double>(metadata, prefix + "scale_linear");
    const double factor = take<double>(metadata, prefix + "scaling.factor").value_or(old.value_or(1));
    return factor == 0 ? 1 : factor;
  };
  take<bool>(metadata, prefix + "scaling.finetuned");

  if (type == "yarn") {
    const double factor = take_factor();
    // llama.cpp would apply this key to layers with a base of their own too, which a spec cannot say.
    const double amplitude = spec.sliding_rotary_base == 0 ? take_amplitude() : 1;
    return {.kind = RopeKind::yarn,
            .factor = factor,
            .original_context_length = original_context,
            .amplitude = amplitude * yarn_amplitude(factor),
            .beta_fast = yarn_beta_fast,
            .beta_slow = yarn_beta_slow};
  }
  if (readable == Divisors::long_and_short || (readable == Divisors::any && type == "longrope")) {
    if (auto long_factors = take_divisors(tensors, long_divisors_name, spec)) {
      return {.kind = RopeKind::longrope,
              .original_context_length = original_context,
              .amplitude = take_amplitude(),
              .short_factors = take_divisors(tensors, short_divisors_name, spec).value_or(std::vector<float>{}),
              .long_factors = *std::move(long_factors)};
    }
  }
  if (type != "linear" && type != "none") {
    throw Error{Kind::bad_input, "has RoPE scaling of type {:?}, which is not supported or lacks its factors", type};
  }
  if (const auto divisors = readable == Divisors::any ? take_divisors(tensors, divisors_name, spec) : std::nullopt) {
    return scaling_with_divisors(*divisors, take_amplitude(), original, spec);
  }
  const double factor = take_factor();
  return type == "none" || factor == 1 ? RotaryScaling{} : RotaryScaling{.kind = RopeKind::linear, .factor = factor};
}

}  // namespace

bool needs_divisors(const RotaryScaling& scaling) {
  if (scaling.kind != RopeKind::yarn) return scaling.kind == RopeKind::llama3 || scaling.kind == RopeKind::longrope;
  return scaling.beta_fast != yarn_beta_fast || scaling.beta_slow != yarn_beta_slow || !scaling.truncate;
}

void put_rotation(GgufMetadata& metadata, const std::string& prefix, const ModelSpec& spec) {
  const auto put = [&](const char* key, GgufValue value) { metadata[prefix + "rope." + key] = std::move(value); };
  put("dimension_count", static_cast<std::int64_t>(spec.rotary_size));
  put("freq_base", spec.rotary_base);
  if (architecture_named(spec.architecture).rotary.by_layer_type && !spec.sliding_layers.empty()) {
    put("freq_base_swa", spec.sliding_rotary_base == 0 ? spec.rotary_base : spec.sliding_rotary_base);
  }

  const RotaryScaling& scaling = spec.rotary_scaling;
  double amplitude = scaling.amplitude;
  if (scaling.kind == RopeKind::longrope) {
    put("scaling.type", std::string{"longrope"});
  } else if (scaling.kind != RopeKind::none && !needs_divisors(scaling)) {
    put("scaling.type", std::string{scaling.kind == RopeKind::yarn ? "yarn" : "linear"});
    put("scaling.factor", scaling.factor);
    // llama.cpp multiplies the key by YaRN's default.
    if (scaling.kind == RopeKind::yarn) amplitude /= yarn_amplitude(scaling.factor);
  }
  if (amplitude != 1) put("scaling.attn_factor", amplitude);
  if (scaling.original_context_length != 0) {
    put("scaling.original_context_length", static_cast<std::int64_t>(scaling.original_context_length));
  }
}

std::vector<NamedTensor> rotary_tensors(const ModelSpec& spec) {
  const auto vector = [](const std::vector<float>& values) { return tensor_from_values(values, {values.size()}); };
  const RotaryScaling& scaling = spec.rotary_scaling;
  if (!needs_divisors(scaling)) return {};
  if (scaling.kind != RopeKind::longrope) return {{divisors_name, vector(frequency_divisors(spec))}};
  return {{long_divisors_name, vector(scaling.long_factors)}, {short_divisors_name, vector(scaling.short_factors)}};
}

void take_rotation(GgufMetadata& metadata, const std::string& prefix, std::vector<NamedTensor>& tensors,
                   ModelSpec& spec) {
  const Architecture& architecture = architecture_named(spec.architecture);
  const std::string rope = prefix + "rope.";
  const bool partial = architecture.rotary.default_share != 0 || architecture.defaults.rotary_size != 0;
  const auto size = partial ? take<std::int64_t>(metadata, rope + "dimension_count") : std::nullopt;
  spec.rotary_size = size.value_or(spec.head_size);
  if (!architecture.rotary.configurable) return;
  spec.rotary_base = take<double>(metadata, rope + "freq_base").value_or(llama_cpp_default_base);
  if (architecture.rotary.by_layer_type) {
    const double base = take<double>(metadata, rope + "freq_base_swa").value_or(llama_cpp_default_base);
    spec.sliding_rotary_base = spec.sliding_layers.empty() ? 0 : base;
  }
  spec.rotary_scaling = take_scaling(metadata, rope, tensors, spec);
}

}  // namespace slipway
