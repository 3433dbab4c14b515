#include "model/families/families.h"

namespace slipway::families {

Architecture llama() {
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
      {"layers.{}.post_attention_layernorm", Role::mlp_norm},
      {"layers.{}.mlp.gate_proj", Role::mlp_gate},
      {"layers.{}.mlp.up_proj", Role::mlp_up},
      {"layers.{}.mlp.down_proj", Role::mlp_down},
  };
  static constexpr BufferRule buffers[] = {
      {"layers.{}.self_attn.rotary_emb.inv_freq", rotary_table},
      {"rotary_emb.inv_freq", rotary_table},
  };
  return {
      .model_type = "llama",
      .model_class = "LlamaForCausalLM",
      .defaults = {.vocabulary_size = 32000,
                   .context_length = 2048,
                   .layers = 32,
                   .width = 4096,
                   .heads = 32,
                   .mlp_width = 11008,
                   .norm = Norm::rms,
                   .norm_epsilon = 1e-6F,
                   .positions = Positions::rotary,
                   .rotary_base = 10000,
                   .activation = Activation::silu,
                   .gated_mlp = true},
      .sizes = {{"vocab_size", &ModelSpec::vocabulary_size},
                {"max_position_embeddings", &ModelSpec::context_length},
                {"num_hidden_layers", &ModelSpec::layers},
                {"hidden_size", &ModelSpec::width},
                {"num_attention_heads", &ModelSpec::heads},
                {"num_key_value_heads", &ModelSpec::kv_heads},
                {"head_dim", &ModelSpec::head_size},
                {"intermediate_size", &ModelSpec::mlp_width}},
      .flags = {tie_key, qkv_bias_key, output_bias_key, {"mlp_bias", &ModelSpec::mlp_bias}},
      .epsilon_key = "rms_norm_eps",
      .activation_key = "hidden_act",
      .fixed_options = {{"is_causal", true}, {"rope_interleaved", false}},
      .refused_keys = {"per_layer_config", "attention_chunk_size"},
      .rotary = {.configurable = true},
      .naming = {"model.", rules, buffers},
      .gguf = {.name = "llama",
               .rotates_pairs = true,
               .divisors = GgufConventions::Divisors::any,
               .attention_output_bias = GgufConventions::Presence::optional},
  };
}

}  // namespace slipway::families
