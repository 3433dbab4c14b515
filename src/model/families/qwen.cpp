#include "model/families/families.h"

namespace slipway::families {

Architecture qwen2() {
  Architecture family = llama();
  family.model_type = "qwen2";
  family.model_class = "Qwen2ForCausalLM";
  family.defaults.vocabulary_size = 151936;
  family.defaults.context_length = 32768;
  family.defaults.kv_heads = 32;
  family.defaults.mlp_width = 22016;
  family.defaults.qkv_bias = true;
  family.flags = {tie_key};
  family.refused_keys.emplace_back("dual_chunk_attention_config");
  family.windows = {.layers = WindowRules::Layers::upper, .default_window = 4096};
  family.gguf = {.name = "qwen2", .heads_fill_width = true};
  return family;
}

Architecture qwen3() {
  Architecture family = qwen2();
  family.model_type = "qwen3";
  family.model_class = "Qwen3ForCausalLM";
  family.defaults.head_size = 128;
  family.defaults.query_key_norm = true;
  family.defaults.qkv_bias = false;
  family.flags = {tie_key, qkv_bias_key, output_bias_key};
  family.gguf = {.name = "qwen3"};
  return family;
}

}  // namespace slipway::families
