#pragma once

#include <span>
#include <string_view>

#include "model/naming.h"
#include "model/spec.h"

namespace slipway {

/// A key of config.json and the field that it sets.
template <typename T>
struct ConfigKey {
  std::string_view name;
  T ModelSpec::* field;
  T fallback{};  ///< transformers' default. A size of 0 is derived from the others.
};

/// A switch in config.json that would change the computation, and the one value that is supported.
struct FixedOption {
  std::string_view name;
  bool value;
};

/// How llama.cpp wants a family to be stored.
struct GgufConventions {
  std::string_view name;       ///< `general.architecture`
  bool fused_qkv = false;      ///< One tensor holds query, key and value.
  bool rotates_pairs = false;  ///< Neighbouring values of a head turn together, rather than its two halves.
};

/// All that is known about a family of models.
struct Architecture {
  std::string_view model_type;
  std::string_view model_class;  ///< transformers' class with a language-model head.
  ModelSpec traits;              ///< What no config changes, and the default RoPE base.
  std::span<const ConfigKey<std::size_t>> sizes;
  std::span<const ConfigKey<bool>> flags;
  ConfigKey<float> epsilon;
  ConfigKey<Activation> activation;  ///< Only its default is supported, since GGUF cannot record another.
  std::span<const FixedOption> fixed_options;
  Naming naming;
  GgufConventions gguf;
};

/// Both throw bad_input, listing the supported ones.
const Architecture& architecture_named(std::string_view model_type);
const Architecture& architecture_in_gguf(std::string_view name);

}  // namespace slipway
