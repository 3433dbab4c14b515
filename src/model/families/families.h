#pragma once

#include <string_view>

#include "model/architecture.h"

/// Llama and GPT-2 are spelled out. Every other family is one of these with its differences.
namespace slipway::families {

inline constexpr std::string_view rotary_table = "a RoPE table, which is computed from the config";
inline constexpr std::string_view causal_mask = "part of the causal mask, which attention applies by itself";

inline constexpr ConfigKey<bool> tie_key{"tie_word_embeddings", &ModelSpec::tied_head};
inline constexpr ConfigKey<bool> qkv_bias_key{"attention_bias", &ModelSpec::qkv_bias};
inline constexpr ConfigKey<bool> output_bias_key{"attention_bias", &ModelSpec::attention_output_bias};

Architecture gemma2();
Architecture gemma3();
Architecture gpt2();
Architecture gptj();
Architecture llama();
Architecture ministral();
Architecture mistral();
Architecture phi();
Architecture phi3();
Architecture qwen2();
Architecture qwen3();

}  // namespace slipway::families
