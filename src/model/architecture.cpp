#include "model/architecture.h"

#include "base/error.h"

namespace slipway {
namespace {

constexpr std::string_view rotary_table = "a RoPE table, which is computed from the config";
constexpr std::string_view causal_mask = "part of the causal mask, which attention applies by itself";

namespace llama {

constexpr ConfigKey<std::size_t> sizes[] = {
    {"vocab_size", &ModelSpec::vocabulary_size, 32000},
    {"max_position_embeddings", &ModelSpec::context_length, 2048},
    {"num_hidden_layers", &ModelSpec::layers, 32},
    {"hidden_size", &ModelSpec::width, 4096},
    {"num_attention_heads", &ModelSpec::heads, 32},
    {"num_key_value_heads", &ModelSpec::kv_heads},
    {"head_dim", &ModelSpec::head_size},
    {"intermediate_size", &ModelSpec::mlp_width, 11008},
};
constexpr ConfigKey<bool> flags[] = {
    {"tie_word_embeddings", &ModelSpec::tied_head},
    {"attention_bias", &ModelSpec::qkv_bias},
    {"attention_bias", &ModelSpec::attention_output_bias},
    {"mlp_bias", &ModelSpec::mlp_bias},
};
constexpr FixedOption fixed_options[] = {{"is_causal", true}, {"rope_interleaved", false}};
constexpr TensorRule rules[] = {
    {"embed_tokens", Role::token_embedding},
    {"norm", Role::output_norm},
    {"lm_head", Role::output_head},
    {"layers.{}.input_layernorm", Role::attention_norm},
    {"layers.{}.self_attn.q_proj", Role::query},
    {"layers.{}.self_attn.k_proj", Role::key},
    {"layers.{}.self_attn.v_proj", Role::value},
    {"layers.{}.self_attn.o_proj", Role::attention_output},
    {"layers.{}.post_attention_layernorm", Role::mlp_norm},
    {"layers.{}.mlp.gate_proj", Role::mlp_gate},
    {"layers.{}.mlp.up_proj", Role::mlp_up},
    {"layers.{}.mlp.down_proj", Role::mlp_down},
};
constexpr BufferRule buffers[] = {
    {"layers.{}.self_attn.rotary_emb.inv_freq", rotary_table},
    {"rotary_emb.inv_freq", rotary_table},
};

const Architecture architecture{
    .model_type = "llama",
    .model_class = "LlamaForCausalLM",
    .traits = {.norm = Norm::rms, .positions = Positions::rotary, .rotary_base = 10000, .gated_mlp = true},
    .sizes = sizes,
    .flags = flags,
    .epsilon = {"rms_norm_eps", &ModelSpec::norm_epsilon, 1e-6F},
    .activation = {"hidden_act", &ModelSpec::activation, Activation::silu},
    .fixed_options = fixed_options,
    .naming = {"model.", rules, buffers},
    .gguf = {.name = "llama", .rotates_pairs = true},
};

}  // namespace llama

namespace gpt2 {

constexpr ConfigKey<std::size_t> sizes[] = {
    {"vocab_size", &ModelSpec::vocabulary_size, 50257},
    {"n_positions", &ModelSpec::context_length, 1024},
    {"n_layer", &ModelSpec::layers, 12},
    {"n_embd", &ModelSpec::width, 768},
    {"n_head", &ModelSpec::heads, 12},
    {"n_inner", &ModelSpec::mlp_width},
};
constexpr ConfigKey<bool> flags[] = {{"tie_word_embeddings", &ModelSpec::tied_head, true}};
constexpr FixedOption fixed_options[] = {
    {"is_causal", true},
    {"scale_attn_weights", true},
    {"scale_attn_by_inverse_layer_idx", false},
    {"add_cross_attention", false},
};
constexpr TensorRule rules[] = {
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
constexpr BufferRule buffers[] = {{"h.{}.attn.bias", causal_mask}, {"h.{}.attn.masked_bias", causal_mask}};

const Architecture architecture{
    .model_type = "gpt2",
    .model_class = "GPT2LMHeadModel",
    .traits = {.norm = Norm::layer,
               .positions = Positions::learned,
               .qkv_bias = true,
               .attention_output_bias = true,
               .mlp_bias = true},
    .sizes = sizes,
    .flags = flags,
    .epsilon = {"layer_norm_epsilon", &ModelSpec::norm_epsilon, 1e-5F},
    .activation = {"activation_function", &ModelSpec::activation, Activation::gelu_tanh},
    .fixed_options = fixed_options,
    .naming = {"transformer.", rules, buffers},
    .gguf = {.name = "gpt2", .fused_qkv = true},
};

}  // namespace gpt2

const Architecture& find_by(std::string_view name, std::string_view (*name_of)(const Architecture&)) {
  std::vector<std::string> known;
  for (const Architecture* candidate : {&llama::architecture, &gpt2::architecture}) {
    if (name_of(*candidate) == name) return *candidate;
    known.emplace_back(name_of(*candidate));
  }
  throw Error{Kind::bad_input, "the architecture {:?} is not supported; the supported ones are {}", name,
              format_list(known, known.size())};
}

}  // namespace

const Architecture& architecture_named(std::string_view model_type) {
  return find_by(model_type, [](const Architecture& candidate) { return candidate.model_type; });
}

const Architecture& architecture_in_gguf(std::string_view name) {
  return find_by(name, [](const Architecture& candidate) { return candidate.gguf.name; });
}

}  // namespace slipway
