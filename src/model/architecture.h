#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "model/naming.h"
#include "model/spec.h"

namespace slipway {

/// A key of config.json and the field that it sets.
template <typename T>
struct ConfigKey {
  std::string_view name;
  T ModelSpec::* field;
};

/// A switch in config.json that would change the computation, and the one value that is supported.
struct FixedOption {
  std::string_view name;
  bool value;
};

/// What a family's config can say about RoPE.
struct RotaryRules {
  bool configurable = false;                 ///< Its base and scaling.
  double default_share = 0;                  ///< Of `partial_rotary_factor`. 0 if the family has no such key.
  bool by_layer_type = false;                ///< Sliding layers have settings of their own.
  bool only_longrope = false;                ///< It is the one scaling, and goes by the names "su" and "yarn" too.
  std::size_t default_original_context = 0;  ///< 0 means the whole context.
};

/// How a family's config says which layers slide.
struct WindowRules {
  enum class Layers {
    none,
    all,
    upper,     ///< With `use_sliding_window`, those from `max_window_layers` on.
    periodic,  ///< All but the last of each period.
  };

  Layers layers = Layers::none;
  std::size_t default_window = 0;
  std::size_t period = 0;
  std::string_view period_key;
  bool listed = true;         ///< `layer_types` overrides the rule.
  bool needs_window = false;  ///< transformers builds the sliding mask even if no layer uses it.
};

/// How llama.cpp wants a family to be stored, and what its graph for the family can do.
struct GgufConventions {
  enum class Presence { never, optional, always };
  /// Which tensors with a divisor for each RoPE frequency it reads.
  enum class Divisors { none, long_and_short, any };

  std::string_view name;  ///< `general.architecture`
  bool fused_qkv = false;
  bool fused_gate_up = false;
  bool rotates_pairs = false;  ///< As in Conventions.
  Divisors divisors = Divisors::none;
  Presence attention_output_bias = Presence::never;
  Presence own_head = Presence::optional;
  bool always_softcaps = false;
  bool heads_fill_width = false;  ///< The head size must be width / heads.
  bool slides = false;            ///< It applies a window, to periodic layers only.
  bool always_slides = false;     ///< No key turns the window off.
  /// With this many layers it scales queries as if the head size were width / heads. No key can set the scale.
  std::size_t layers_scaled_by_width = 0;
};

/// All that is known about a family of models.
struct Architecture {
  std::string_view model_type;
  std::string_view model_class;  ///< transformers' class with a language-model head.
  /// What no config changes, and transformers' default for the rest. A size of 0 is derived from the others.
  ModelSpec defaults;

  std::vector<ConfigKey<std::size_t>> sizes;
  std::vector<ConfigKey<std::size_t>> size_aliases;  ///< Read after the sizes, and never written.
  std::vector<ConfigKey<bool>> flags;
  std::vector<ConfigKey<float>> softcaps;
  std::string_view epsilon_key;
  std::string_view activation_key;  ///< Only the default is supported, since GGUF cannot record another.
  std::vector<FixedOption> fixed_options;
  std::vector<std::string_view> refused_keys;  ///< They must be absent or null.
  RotaryRules rotary;
  WindowRules windows;
  double default_query_scalar = 0;  ///< Of `query_pre_attn_scalar`. 0 if the family has no such key.
  bool scales_embedding = false;    ///< By the square root of the width.

  Naming naming;
  GgufConventions gguf;
};

std::span<const Architecture> architectures();

/// Both throw bad_input, listing the supported ones. Of families that share a name in GGUF, the first is given.
const Architecture& architecture_named(std::string_view model_type);
const Architecture& architecture_in_gguf(std::string_view name);

}  // namespace slipway
