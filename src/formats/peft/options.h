#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "base/field.h"
#include "formats/peft/module_patterns.h"

namespace slipway {

/// adapter_config.json. A `module` is named as in the model that was trained: "model.layers.0.mlp.up_proj".
class AdapterOptions {
 public:
  /// Throws bad_input for a method, an init or any other option under which a plain merge would be wrong.
  explicit AdapterOptions(const Field& config);

  std::size_t rank(std::string_view module) const;
  float scale(std::string_view module) const;

  /// Whether training gave the module weights of its own, which no longer follow those that it was tied to.
  bool is_copied(std::string_view module) const;

  /// The rows of the module's weight that were trained one by one.
  std::vector<std::size_t> trainable_rows(std::string_view module) const;

  std::string base_model;
  std::string base_revision;
  bool dora;
  bool lora_bias;
  bool fan_in_fan_out;

 private:
  Field config_;
  ModulePatterns ranks_;
  ModulePatterns alphas_;
  std::vector<std::string> copied_;
};

}  // namespace slipway
