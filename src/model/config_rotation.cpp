#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "model/config_parts.h"
#include "model/config_scaling.h"

namespace slipway {
namespace {

constexpr std::string_view share_key = "partial_rotary_factor";
constexpr std::string_view full_key = "full_attention";
constexpr std::string_view sliding_key = "sliding_attention";

bool has_settings(const Field& settings) { return !settings.members().empty(); }

void read_rotary_size(const Field& config, const Field& settings, const RotaryRules& rules, ModelSpec& spec) {
  const Field share = settings[share_key] ? settings[share_key] : config[share_key];
  if (rules.default_share == 0) {
    if (share.number(0, 1, 1) != 1)
      share.fail(fmt::format("must be 1, since {} rotates whole heads", spec.architecture));
    return;
  }
  spec.rotary_size =
      static_cast<std::size_t>(static_cast<double>(spec.head_size) * share.number(0, 1, rules.default_share));
}

void check_rotary_size(const ModelSpec& spec) {
  if (spec.rotary_size != 0 && spec.rotary_size % 2 == 0 && spec.rotary_size <= spec.head_size) return;
  if (spec.rotary_size == spec.head_size) {
    throw Error{Kind::bad_input, "RoPE needs an even head size, not {}", spec.head_size};
  }
  throw Error{Kind::bad_input, "RoPE cannot turn {} of a head's {} values in pairs", spec.rotary_size, spec.head_size};
}

/// transformers 5 gathers in `rope_parameters` what earlier versions spread over `rope_scaling` and the top level.
void read_for_all_layers(const Field& config, const RotaryRules& rules, ModelSpec& spec) {
  const Field settings = config[has_settings(config["rope_scaling"]) ? "rope_scaling" : "rope_parameters"];
  spec.rotary_base = positive_number(settings["rope_theta"], positive_number(config["rope_theta"], spec.rotary_base));
  read_rotary_size(config, settings, rules, spec);
  check_rotary_size(spec);
  spec.rotary_scaling = read_scaling(settings, config[original_context_key], rules, spec);
}

void read_by_layer_type(const Field& config, const RotaryRules& rules, ModelSpec& spec) {
  const Field nested = config["rope_parameters"];
  for (const Field& member : nested.members()) {
    if (member.key() != full_key && member.key() != sliding_key) {
      member.fail(fmt::format("is not supported; only '{}' and '{}' can stand there", full_key, sliding_key));
    }
  }
  const Field full = has_settings(config["rope_scaling"]) ? config["rope_scaling"] : nested[full_key];
  const Field sliding = nested[sliding_key];
  for (const Field& settings : {full, sliding}) {
    read_rotary_size(config, settings, rules, spec);
    if (!settings["truncate"].flag(true))
      settings["truncate"].fail("is not supported: transformers does not read it here");
  }
  check_rotary_size(spec);

  for (const Field& base : {config["rope_theta"], nested[full_key]["rope_theta"], full["rope_theta"]}) {
    spec.rotary_base = positive_number(base, spec.rotary_base);
  }
  for (const Field& base : {config["rope_local_base_freq"], sliding["rope_theta"]}) {
    spec.sliding_rotary_base = positive_number(base, spec.sliding_rotary_base);
  }
  spec.rotary_scaling = read_scaling(full, full[original_context_key], rules, spec);
  const RotaryScaling sliding_scaling = read_scaling(sliding, sliding[original_context_key], rules, spec);
  const bool alike = spec.sliding_rotary_base == spec.rotary_base && sliding_scaling == spec.rotary_scaling;
  if (alike || spec.sliding_layers.empty()) {
    spec.sliding_rotary_base = 0;
  } else if (sliding_scaling.kind != RotaryScaling::Kind::none) {
    sliding.fail("has a scaling of its own, which is not supported");
  }
}

/// The least that transformers, which rounds down, turns into the rotary size.
double rotary_share(const ModelSpec& spec) {
  const auto head = static_cast<double>(spec.head_size);
  const auto rotated = static_cast<double>(spec.rotary_size);
  return head * (rotated / head) < rotated ? std::nextafter(rotated / head, 1.0) : rotated / head;
}

}  // namespace

void read_rotation(const Field& config, const RotaryRules& rules, ModelSpec& spec) {
  if (spec.rotary_size == 0) spec.rotary_size = spec.head_size;
  if (!rules.configurable) {
    check_rotary_size(spec);
  } else if (rules.by_layer_type) {
    read_by_layer_type(config, rules, spec);
  } else {
    read_for_all_layers(config, rules, spec);
  }
}

// In the old spelling wherever it can say the same, since transformers 4 silently ignores the new one.
void write_rotation(const ModelSpec& spec, const RotaryRules& rules, Json& config) {
  if (!rules.configurable) return;
  const RotaryScaling& scaling = spec.rotary_scaling;
  const bool scaled = scaling.kind != RotaryScaling::Kind::none;
  Json settings = write_scaling(spec);
  if (rules.by_layer_type && scaled && spec.sliding_rotary_base == 0 && !spec.sliding_layers.empty()) {
    settings["rope_theta"] = spec.rotary_base;
    config["rope_parameters"] = {{full_key, settings}, {sliding_key, settings}};
    return;
  }
  config["rope_theta"] = spec.rotary_base;
  if (rules.by_layer_type) {
    config["rope_local_base_freq"] = spec.sliding_rotary_base == 0 ? spec.rotary_base : spec.sliding_rotary_base;
  }
  if (rules.default_share != 0) config[share_key] = rotary_share(spec);
  if (!scaled) return;
  if (rules.only_longrope) {
    // Where Phi-3's config has them, and how transformers 4 insists on them.
    config[original_context_key] = scaling.original_context_length;
    settings["type"] = Json(settings["rope_type"]);
    settings.erase("rope_type");
    settings.erase(original_context_key);
  }
  config["rope_scaling"] = std::move(settings);
}

}  // namespace slipway
