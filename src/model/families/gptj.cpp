#include "model/families/families.h"

namespace slipway::families {

Architecture gptj() {
  static constexpr TensorRule rules[] = {
      {"wte", Role::token_embedding},    {"ln_f", Role::output_norm},
      {"lm_head", Role::output_head},    {"h.{}.ln_1", Role::attention_norm},
      {"h.{}.attn.q_proj", Role::query}, {"h.{}.attn.k_proj", Role::key},
      {"h.{}.attn.v_proj", Role::value}, {"h.{}.attn.out_proj", Role::attention_output},
      {"h.{}.mlp.fc_in", Role::mlp_up},  {"h.{}.mlp.fc_out", Role::mlp_down},
  };
  static constexpr BufferRule buffers[] = {{"h.{}.attn.bias", causal_mask},
                                           {"h.{}.attn.masked_bias", causal_mask},
                                           {"h.{}.attn.embed_positions", rotary_table}};
  Architecture family = gpt2();
  family.model_type = "gptj";
  family.model_class = "GPTJForCausalLM";
  family.defaults = {.vocabulary_size = 50400,
                     .context_length = 2048,
                     .layers = 28,
                     .width = 4096,
                     .heads = 16,
                     .norm = Norm::layer,
                     .norm_epsilon = 1e-5F,
                     .positions = Positions::rotary,
                     .rotary_size = 64,
                     .rotary_base = 10000,
                     .activation = Activation::gelu_tanh,
                     .parallel_mlp = true,
                     .mlp_bias = true,
                     .head_bias = true};
  family.sizes.push_back({"rotary_dim", &ModelSpec::rotary_size});
  family.fixed_options = {{"is_causal", true}};
  family.naming = {"transformer.", rules, buffers, {.rotates_pairs = true}};
  // llama.cpp has no graph for GPT-J, but Phi-2's is the same with more biases.
  family.gguf = phi().gguf;
  return family;
}

}  // namespace slipway::families
