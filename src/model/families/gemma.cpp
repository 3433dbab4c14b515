#include "model/families/families.h"

namespace slipway::families {

Architecture gemma2() {
  static constexpr TensorRule rules[] = {
      {"embed_tokens", Role::token_embedding},
      {"norm", Role::output_norm},
      {"lm_head", Role::output_head},
      {"layers.{}.input_layernorm", Role::attention_norm},
      {"layers.{}.self_attn.q_proj", Role::query},
      {"layers.{}.self_attn.k_proj", Role::key},
      {"layers.{}.self_attn.v_proj", Role::value},
      {"layers.{}.self_attn.q_norm", Role::query_norm},
      {"layers.{}.self_attn.k_norm", Role::key_norm},
      {"layers.{}.self_attn.o_proj", Role::attention_output},
      {"layers.{}.post_attention_layernorm", Role::post_attention_norm},
      {"layers.{}.pre_feedforward_layernorm", Role::mlp_norm},
      {"layers.{}.mlp.gate_proj", Role::mlp_gate},
      {"layers.{}.mlp.up_proj", Role::mlp_up},
      {"layers.{}.mlp.down_proj", Role::mlp_down},
      {"layers.{}.post_feedforward_layernorm", Role::post_mlp_norm},
  };
  Architecture family = llama();
  family.model_type = "gemma2";
  family.model_class = "Gemma2ForCausalLM";
  family.defaults = {.vocabulary_size = 256000,
                     .context_length = 8192,
                     .layers = 26,
                     .width = 2304,
                     .heads = 8,
                     .kv_heads = 4,
                     .head_size = 256,
                     .mlp_width = 9216,
                     .norm = Norm::rms,
                     .norm_epsilon = 1e-6F,
                     .post_norms = true,
                     .positions = Positions::rotary,
                     .rotary_base = 10000,
                     .attention_softcap = 50,
                     .logit_softcap = 30,
                     .activation = Activation::gelu_tanh,
                     .gated_mlp = true,
                     .tied_head = true};
  family.flags = {tie_key, qkv_bias_key, output_bias_key};
  family.softcaps = {{"attn_logit_softcapping", &ModelSpec::attention_softcap},
                     {"final_logit_softcapping", &ModelSpec::logit_softcap}};
  family.activation_key = "hidden_activation";
  family.fixed_options.push_back({"use_bidirectional_attention", false});
  family.windows = {.layers = WindowRules::Layers::periodic, .default_window = 4096, .period = 2, .needs_window = true};
  family.default_query_scalar = 256;
  family.scales_embedding = true;
  family.naming.rules = rules;
  family.naming.conventions.gains_less_one = true;
  family.gguf = {.name = "gemma2",
                 .own_head = GgufConventions::Presence::never,
                 .always_softcaps = true,
                 .slides = true,
                 .always_slides = true,
                 .layers_scaled_by_width = 46};
  return family;
}

Architecture gemma3() {
  Architecture family = gemma2();
  family.model_type = "gemma3_text";
  family.model_class = "Gemma3ForCausalLM";
  family.defaults.vocabulary_size = 262208;
  family.defaults.context_length = 131072;
  family.defaults.query_key_norm = true;
  family.defaults.rotary_base = 1000000;
  family.defaults.sliding_rotary_base = 10000;
  family.defaults.attention_softcap = family.defaults.logit_softcap = 0;
  family.softcaps = {{"final_logit_softcapping", &ModelSpec::logit_softcap}};
  // transformers' config has this key and its model does not apply it, so what was trained is unknown.
  family.refused_keys.emplace_back("attn_logit_softcapping");
  family.rotary.by_layer_type = true;
  family.windows.period = 6;
  family.windows.period_key = "sliding_window_pattern";
  family.gguf = {.name = "gemma3", .slides = true, .layers_scaled_by_width = 62};
  return family;
}

}  // namespace slipway::families
