#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "convert/target.h"
#include "model/naming.h"

namespace slipway {

/// Which modules a bitsandbytes or FP8 target quantizes. A module is named as its weight is, without ".weight".
struct ModuleChoice {
  std::map<std::string, Layout> quantized;
  /// Those that were asked for and cannot be, each with the reason, as "it is an embedding".
  std::map<std::string, std::string> refused;
  /// Every other module that a loader might take for linear, stored or not.
  std::vector<std::string> others;
  bool is_usual = false;  ///< It is every linear module but the head, which is what transformers chooses by itself.
};

/// Those in whose names the target's regex finds a match, or else the linear modules in a known architecture's layers.
/// `model` must have a config. Throws bad_input, listing the candidates, if that leaves nothing.
ModuleChoice choose_modules(const Checkpoint& model, const Target& target);

/// bitsandbytes' `llm_int8_skip_modules` and compressed-tensors' `ignore`: entries that match the other modules and no
/// quantized one. The first is nothing if the default will do.
std::optional<std::vector<std::string>> bnb_skip_list(const ModuleChoice& choice);
std::vector<std::string> fp8_ignore_list(const ModuleChoice& choice);

/// The names with N in place of each number, each once, as "model.layers.N.fc1, lm_head".
std::string summarize_modules(const std::vector<std::string>& modules);

}  // namespace slipway
