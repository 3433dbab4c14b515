#include "model/families/families.h"

namespace slipway::families {

Architecture gpt2() {
  static constexpr TensorRule rules[] = {
      {"wte", Role::token_embedding},
      {"wpe", Role::position_embedding},
      {"ln_f", Role::output_norm},
      {"lm_head", Role::output_head},
      {"h.{}.ln_1", Role::attention_norm},
      {"h.{}.attn.c_attn", Role::query, Layout::conv1d, 3},
      {"h.{}.attn.c_proj", Role::attention_output, Layout::conv1d},
      {"h.{}.ln_2", Role::mlp_norm},
      {"h.{}.mlp.c_fc", Role::mlp_up, Layout::conv1d},
      {"h.{}.mlp.c_proj", Role::mlp_down, Layout::conv1d},
  };
  static constexpr BufferRule buffers[] = {{"h.{}.attn.bias", causal_mask}, {"h.{}.attn.masked_bias", causal_mask}};
  return {
      .model_type = "gpt2",
      .model_class = "GPT2LMHeadModel",
      .defaults = {.vocabulary_size = 50257,
                   .context_length = 1024,
                   .layers = 12,
                   .width = 768,
                   .heads = 12,
                   .norm = Norm::layer,
                   .norm_epsilon = 1e-5F,
                   .positions = Positions::learned,
                   .activation = Activation::gelu_tanh,
                   .tied_head = true,
                   .qkv_bias = true,
                   .attention_output_bias = true,
                   .mlp_bias = true},
      .sizes = {{"vocab_size", &ModelSpec::vocabulary_size},
                {"n_positions", &ModelSpec::context_length},
                {"n_layer", &ModelSpec::layers},
                {"n_embd", &ModelSpec::width},
                {"n_head", &ModelSpec::heads},
                {"n_inner", &ModelSpec::mlp_width}},
      .size_aliases = {{"max_position_embeddings", &ModelSpec::context_length},
                       {"num_hidden_layers", &ModelSpec::layers},
                       {"hidden_size", &ModelSpec::width},
                       {"num_attention_heads", &ModelSpec::heads}},
      .flags = {tie_key},
      .epsilon_key = "layer_norm_epsilon",
      .activation_key = "activation_function",
      .fixed_options = {{"is_causal", true},
                        {"scale_attn_weights", true},
                        {"scale_attn_by_inverse_layer_idx", false},
                        {"add_cross_attention", false}},
      .refused_keys = {"per_layer_config"},
      .naming = {"transformer.", rules, buffers},
      .gguf = {.name = "gpt2", .fused_qkv = true, .attention_output_bias = GgufConventions::Presence::always},
  };
}

}  // namespace slipway::families
