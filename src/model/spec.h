#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace slipway {

enum class Norm { rms, layer };

enum class Positions {
  learned,  ///< A table added to the token embedding.
  rotary,   ///< Value i of each query and key head turns with value i + rotary_size / 2.
};

enum class Activation { silu, gelu_tanh, gelu };

/// How RoPE is stretched beyond the context that a model was first trained on. Every default is filled in.
struct RotaryScaling {
  enum class Kind { none, linear, llama3, yarn, longrope };

  Kind kind = Kind::none;
  double factor = 1;
  std::size_t original_context_length = 0;
  double amplitude = 1;  ///< Multiplies every cosine and sine. transformers calls it `attention_factor`.

  // Llama 3
  double low_frequency_factor = 0;
  double high_frequency_factor = 0;

  // YaRN
  double beta_fast = 0;
  double beta_slow = 0;
  bool truncate = true;

  // LongRoPE: a divisor for each pair's frequency, in sequences within the original context and in longer ones.
  std::vector<float> short_factors;
  std::vector<float> long_factors;

  bool operator==(const RotaryScaling&) const = default;
};

/// An architecture as data: all that the forward pass and the writers need to know of a model.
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
  std::size_t segment_types = 0;  ///< Unless 0, a table of this many rows tells the texts of a pair apart.

  bool bidirectional = false;  ///< An encoder: every token sees the whole sequence.

  Norm norm = Norm::rms;
  float norm_epsilon = 0;
  bool query_key_norm = false;  ///< Each query and key head is normalized before it is rotated.
  bool post_norms = false;      ///< What attention and the MLP give is normalized before it joins the residual.
  /// The norm before attention, and the one before the MLP, also replace the residual. That makes a post-norm model.
  bool normalizes_residual = false;

  Positions positions = Positions::rotary;
  std::size_t rotary_size = 0;
  double rotary_base = 0;
  RotaryScaling rotary_scaling;
  double sliding_rotary_base = 0;  ///< Unless 0, sliding layers rotate with this base and no scaling.

  std::size_t sliding_window = 0;    ///< In a sliding layer a token sees this many tokens, itself included.
  std::vector<bool> sliding_layers;  ///< A flag for each layer, or empty if none slides.

  float embedding_scale = 1;    ///< Multiplies a token's embedding on the way in, and not in a tied head.
  float attention_scale = 0;    ///< Multiplies query . key. 0 means 1 / sqrt(head_size).
  float attention_softcap = 0;  ///< Unless 0, a scaled score s becomes cap * tanh(s / cap).
  float logit_softcap = 0;      ///< The same for the logits.

  Activation activation = Activation::silu;
  bool gated_mlp = false;     ///< down(activation(gate(x)) * up(x)), or else down(activation(up(x))).
  bool parallel_mlp = false;  ///< The MLP reads the attention norm's result, and has no norm of its own.
  bool tied_head = false;     ///< The token embedding is also the output head.

  // A layer norm always has a bias.
  bool qkv_bias = false;
  bool attention_output_bias = false;
  bool mlp_bias = false;
  bool head_bias = false;  ///< Only a head that is not tied has one.

  bool slides(std::size_t layer) const { return !sliding_layers.empty() && sliding_layers[layer]; }
};

}  // namespace slipway
