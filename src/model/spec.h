#pragma once

#include <cstddef>
#include <string>

namespace slipway {

enum class Norm { rms, layer };

enum class Positions {
  learned,  ///< A table added to the token embedding.
  rotary,   ///< Value i of each query and key head turns with value i + rotary_size / 2.
};

enum class Activation { silu, gelu_tanh };

/// An architecture as data: all that the forward pass and the writers need to know of a pre-norm decoder.
struct ModelSpec {
  std::string architecture;  ///< transformers' `model_type`. For display: nothing outside model/ branches on it.

  std::size_t vocabulary_size = 0;
  std::size_t context_length = 0;
  std::size_t layers = 0;
  std::size_t width = 0;
  std::size_t heads = 0;
  std::size_t kv_heads = 0;
  std::size_t head_size = 0;  ///< Not always width / heads.
  std::size_t mlp_width = 0;

  Norm norm = Norm::rms;
  float norm_epsilon = 0;

  Positions positions = Positions::rotary;
  std::size_t rotary_size = 0;
  double rotary_base = 0;

  Activation activation = Activation::silu;
  bool gated_mlp = false;  ///< down(activation(gate(x)) * up(x)), or else down(activation(up(x))).
  bool tied_head = false;  ///< The token embedding is also the output head.

  // A layer norm always has a bias.
  bool qkv_bias = false;
  bool attention_output_bias = false;
  bool mlp_bias = false;
};

}  // namespace slipway
