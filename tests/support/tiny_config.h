#pragma once

#include <nlohmann/json.hpp>

#include <string_view>

#include "base/format.h"
#include "base/json.h"

namespace slipway {

/// A config.json with two layers and two heads of two values. `changes` are members that are added or replace others.
inline Json tiny_config(std::string_view model_type, std::string_view changes) {
  constexpr std::string_view sizes = R"("vocab_size": 5, "hidden_size": 4, "intermediate_size": 6, "head_dim": 2,
      "num_hidden_layers": 2, "num_attention_heads": 2, "num_key_value_heads": 2, "max_position_embeddings": 8192)";
  return parse_json(
      fmt::format(R"({{"model_type": "{}", {}{}{}}})", model_type, sizes, changes.empty() ? "" : ", ", changes),
      "test");
}

}  // namespace slipway
