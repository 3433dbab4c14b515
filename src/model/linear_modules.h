#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"

namespace slipway {

/// What transformers' models make of their matrices, also in architectures that Slipway cannot run. It goes by the
/// `model_type` of a config and of its parts, and by the names of modules.
class LinearModules {
 public:
  explicit LinearModules(const Json& config);

  /// Whether its weight is [inputs, outputs].
  bool is_conv1d(std::string_view module) const;

  /// Why transformers would not load it quantized, if that is known, as "it is an embedding".
  std::optional<std::string_view> why_never_quantized(std::string_view module) const;

  /// Whether it is one of a layer's experts, which transformers joins into one tensor as it loads them.
  static bool is_expert(std::string_view module);

  /// What models call a head that a checkpoint leaves out because it is tied. The first is the usual one.
  static std::span<const std::string_view> tied_head_names();

 private:
  bool is_any_of(std::span<const std::string_view> model_types) const;

  std::vector<std::string> model_types_;
};

}  // namespace slipway
