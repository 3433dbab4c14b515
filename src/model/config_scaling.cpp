#include "model/config_scaling.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/format.h"
#include "model/config_parts.h"
#include "model/rotation.h"

namespace slipway {
namespace {

using ScalingKind = RotaryScaling::Kind;

/// In the order of RotaryScaling::Kind.
constexpr std::string_view scaling_names[] = {"default", "linear", "llama3", "yarn", "longrope"};

constexpr std::string_view known_settings[] = {"rope_type",
                                               "type",
                                               "rope_theta",
                                               "partial_rotary_factor",
                                               original_context_key,
                                               "factor",
                                               "attention_factor",
                                               "low_freq_factor",
                                               "high_freq_factor",
                                               "beta_fast",
                                               "beta_slow",
                                               "truncate",
                                               "mscale",
                                               "mscale_all_dim",
                                               "short_factor",
                                               "long_factor",
                                               "finetuned"};

ScalingKind scaling_kind(const Field& settings, const RotaryRules& rules) {
  const Field type = settings[settings["rope_type"] ? "rope_type" : "type"];
  if (!type) return ScalingKind::none;
  if (!rules.only_longrope) return type.choice<ScalingKind>(scaling_names);
  if (type.text() == "default") return ScalingKind::none;
  if (type.text() != "longrope" && type.text() != "su" && type.text() != "yarn")
    type.refuse("longrope for this family");
  return ScalingKind::longrope;
}

double required_factor(const Field& field) {
  if (!field) field.must_be("a positive number");
  return positive_number(field, 0);
}

/// transformers reads these settings with `or`, so 0 counts as absent.
double unless_zero(const Field& field, double if_absent) {
  return field.is_zero() ? if_absent : positive_number(field, if_absent);
}

std::vector<float> pair_factors(const Field& list, std::size_t pairs) {
  std::vector<float> factors;
  for (const Field& item : list.items()) factors.push_back(static_cast<float>(required_factor(item)));
  if (factors.size() != pairs) list.must_be(fmt::format("a list of {}, one for each pair of rotated values", pairs));
  return factors;
}

double context_ratio(const ModelSpec& spec, const RotaryScaling& scaling) {
  return static_cast<double>(spec.context_length) / static_cast<double>(scaling.original_context_length);
}

double longrope_amplitude(double factor, std::size_t original_context) {
  return factor <= 1 ? 1 : std::sqrt(1 + std::log(factor) / std::log(original_context));
}

void read_llama3(const Field& settings, RotaryScaling& scaling) {
  scaling.factor = required_factor(settings["factor"]);
  scaling.low_frequency_factor = required_factor(settings["low_freq_factor"]);
  scaling.high_frequency_factor = required_factor(settings["high_freq_factor"]);
  if (scaling.high_frequency_factor <= scaling.low_frequency_factor) {
    settings["high_freq_factor"].must_be("above 'low_freq_factor'");
  }
}

void read_yarn(const Field& settings, const ModelSpec& spec, RotaryScaling& scaling) {
  if (spec.rotary_base <= 1) settings.fail("asks for YaRN, which needs a 'rope_theta' above 1");
  scaling.factor = positive_number(settings["factor"], context_ratio(spec, scaling));
  scaling.beta_fast = unless_zero(settings["beta_fast"], yarn_beta_fast);
  scaling.beta_slow = unless_zero(settings["beta_slow"], yarn_beta_slow);
  scaling.truncate = settings["truncate"].flag(!settings["truncate"].is_given());
  const double above = unless_zero(settings["mscale"], 0);
  const double below = unless_zero(settings["mscale_all_dim"], 0);
  const double implied = above != 0 && below != 0
                             ? yarn_amplitude(scaling.factor, above) / yarn_amplitude(scaling.factor, below)
                             : yarn_amplitude(scaling.factor);
  scaling.amplitude = positive_number(settings["attention_factor"], implied);
}

void read_longrope(const Field& settings, const ModelSpec& spec, RotaryScaling& scaling) {
  scaling.factor = positive_number(settings["factor"], context_ratio(spec, scaling));
  scaling.amplitude = positive_number(settings["attention_factor"],
                                      longrope_amplitude(scaling.factor, scaling.original_context_length));
  scaling.short_factors = pair_factors(settings["short_factor"], spec.rotary_size / 2);
  scaling.long_factors = pair_factors(settings["long_factor"], spec.rotary_size / 2);
}

}  // namespace

RotaryScaling read_scaling(const Field& settings, const Field& outer_context, const RotaryRules& rules,
                           const ModelSpec& spec) {
  RotaryScaling scaling{.kind = scaling_kind(settings, rules)};
  for (const Field& member : settings.members()) {
    if (member && !std::ranges::contains(known_settings, member.key())) {
      member.fail("is not supported; remove it if the model was trained without it");
    }
  }
  if (scaling.kind == ScalingKind::linear) scaling.factor = required_factor(settings["factor"]);
  if (scaling.kind == ScalingKind::none || scaling.kind == ScalingKind::linear) return scaling;

  const bool has_default = rules.default_original_context != 0;
  const Field original = outer_context || has_default ? outer_context : settings[original_context_key];
  scaling.original_context_length = original.optional_integer(2, max_config_size)
                                        .value_or(has_default ? rules.default_original_context : spec.context_length);
  if (scaling.kind == ScalingKind::llama3) read_llama3(settings, scaling);
  if (scaling.kind == ScalingKind::yarn) read_yarn(settings, spec, scaling);
  if (scaling.kind == ScalingKind::longrope) read_longrope(settings, spec, scaling);
  return scaling;
}

Json write_scaling(const ModelSpec& spec) {
  const RotaryScaling& scaling = spec.rotary_scaling;
  Json settings;
  settings["rope_type"] = scaling_names[std::to_underlying(scaling.kind)];
  if (scaling.kind == ScalingKind::none) return settings;
  if (scaling.kind != ScalingKind::longrope) settings["factor"] = scaling.factor;
  if (scaling.kind == ScalingKind::linear) return settings;

  settings[original_context_key] = scaling.original_context_length;
  double implied_amplitude = 1;
  if (scaling.kind == ScalingKind::llama3) {
    settings["low_freq_factor"] = scaling.low_frequency_factor;
    settings["high_freq_factor"] = scaling.high_frequency_factor;
  } else if (scaling.kind == ScalingKind::yarn) {
    if (scaling.beta_fast != yarn_beta_fast) settings["beta_fast"] = scaling.beta_fast;
    if (scaling.beta_slow != yarn_beta_slow) settings["beta_slow"] = scaling.beta_slow;
    if (!scaling.truncate) settings["truncate"] = false;
    implied_amplitude = yarn_amplitude(scaling.factor);
  } else {
    settings["short_factor"] = scaling.short_factors;
    settings["long_factor"] = scaling.long_factors;
    implied_amplitude = longrope_amplitude(context_ratio(spec, scaling), scaling.original_context_length);
  }
  const auto amplitude = static_cast<float>(scaling.amplitude);
  if (amplitude != static_cast<float>(implied_amplitude)) settings["attention_factor"] = amplitude;
  return settings;
}

}  // namespace slipway
