#include "model/families/families.h"

namespace slipway::families {

/// Phi-1 to Phi-2.
Architecture phi() {
  static constexpr TensorRule rules[] = {
      {"embed_tokens", Role::token_embedding},
      {"final_layernorm", Role::output_norm},
      {"lm_head", Role::output_head},
      {"layers.{}.input_layernorm", Role::attention_norm},
      {"layers.{}.self_attn.q_proj", Role::query},
      {"layers.{}.self_attn.k_proj", Role::key},
      {"layers.{}.self_attn.v_proj", Role::value},
      {"layers.{}.self_attn.dense", Role::attention_output},
      {"layers.{}.mlp.fc1", Role::mlp_up},
      {"layers.{}.mlp.fc2", Role::mlp_down},
  };
  Architecture family = llama();
  family.model_type = "phi";
  family.model_class = "PhiForCausalLM";
  family.defaults = {.vocabulary_size = 51200,
                     .context_length = 2048,
                     .layers = 24,
                     .width = 2048,
                     .heads = 32,
                     .mlp_width = 8192,
                     .norm = Norm::layer,
                     .norm_epsilon = 1e-5F,
                     .positions = Positions::rotary,
                     .rotary_base = 10000,
                     .activation = Activation::gelu_tanh,
                     .parallel_mlp = true,
                     .qkv_bias = true,
                     .attention_output_bias = true,
                     .mlp_bias = true,
                     .head_bias = true};
  family.flags = {tie_key};
  family.epsilon_key = "layer_norm_eps";
  family.fixed_options.push_back({"qk_layernorm", false});
  family.rotary.default_share = 0.5;
  family.naming.rules = rules;
  family.gguf = {.name = "phi2",
                 .attention_output_bias = GgufConventions::Presence::always,
                 .own_head = GgufConventions::Presence::always,
                 .heads_fill_width = true};
  return family;
}

/// Phi-3 to Phi-4.
Architecture phi3() {
  static constexpr TensorRule rules[] = {
      {"embed_tokens", Role::token_embedding},
      {"norm", Role::output_norm},
      {"lm_head", Role::output_head},
      {"layers.{}.input_layernorm", Role::attention_norm},
      {"layers.{}.self_attn.qkv_proj", Role::query, Layout::linear, 3},
      {"layers.{}.self_attn.o_proj", Role::attention_output},
      {"layers.{}.post_attention_layernorm", Role::mlp_norm},
      {"layers.{}.mlp.gate_up_proj", Role::mlp_gate, Layout::linear, 2},
      {"layers.{}.mlp.down_proj", Role::mlp_down},
  };
  Architecture family = llama();
  family.model_type = "phi3";
  family.model_class = "Phi3ForCausalLM";
  family.defaults.vocabulary_size = 32064;
  family.defaults.context_length = 4096;
  family.defaults.width = 3072;
  family.defaults.mlp_width = 8192;
  family.defaults.norm_epsilon = 1e-5F;
  family.flags = {tie_key};
  family.rotary = {.configurable = true, .default_share = 1, .only_longrope = true, .default_original_context = 4096};
  family.windows = {.layers = WindowRules::Layers::all, .listed = false};
  family.naming.rules = rules;
  family.gguf = {.name = "phi3",
                 .fused_qkv = true,
                 .fused_gate_up = true,
                 .divisors = GgufConventions::Divisors::long_and_short,
                 .heads_fill_width = true};
  return family;
}

}  // namespace slipway::families
