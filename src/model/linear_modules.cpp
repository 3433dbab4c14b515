#include "model/linear_modules.h"

#include <nlohmann/json.hpp>

#include <algorithm>

namespace slipway {
namespace {

constexpr std::string_view conv1d_model_types[] = {"gpt2", "openai-gpt", "imagegpt", "decision_transformer", "clvp"};
constexpr std::string_view conv1d_modules[] = {"c_attn", "q_attn", "c_proj", "c_fc"};

/// Their activations overflow f16, so transformers keeps the MLP's last matrix in f32.
constexpr std::string_view t5_model_types[] = {"t5", "mt5", "umt5", "udop", "pop2piano"};

/// Falcon's are a subclass of nn.Linear, which transformers does not convert and compressed-tensors does not scale.
constexpr std::string_view falcon_model_types[] = {"falcon"};
constexpr std::string_view falcon_modules[] = {"query_key_value", "dense", "dense_h_to_4h", "dense_4h_to_h"};

/// Those without "embed" in their names.
constexpr std::string_view embedding_modules[] = {"wte", "wpe", "shared", "relative_attention_bias"};
constexpr std::string_view router_modules[] = {"gate", "router"};

constexpr std::string_view unstored_heads[] = {
    "lm_head",           "lm_head.decoder", "cls.predictions.decoder", "embed_out",
    "output_projection", "proj_out",        "vocab_projector",         "decoder"};

std::string_view own_name(std::string_view module) { return module.substr(module.rfind('.') + 1); }

void add_model_types(const Json& config, std::vector<std::string>& types) {
  if (!config.is_object()) return;
  const auto type = config.find("model_type");
  if (type != config.end() && type->is_string()) types.push_back(type->get<std::string>());
  for (const Json& part : config) add_model_types(part, types);
}

}  // namespace

LinearModules::LinearModules(const Json& config) { add_model_types(config, model_types_); }

bool LinearModules::is_any_of(std::span<const std::string_view> model_types) const {
  return std::ranges::find_first_of(model_types_, model_types) != model_types_.end();
}

bool LinearModules::is_conv1d(std::string_view module) const {
  return is_any_of(conv1d_model_types) && std::ranges::contains(conv1d_modules, own_name(module));
}

std::optional<std::string_view> LinearModules::why_never_quantized(std::string_view module) const {
  const std::string_view name = own_name(module);
  if (std::ranges::contains(embedding_modules, name) || (name.contains("embed") && name != "embed_out")) {
    return "it is named as an embedding";
  }
  if (std::ranges::contains(router_modules, name)) return "it is named as a router of experts";
  if (name == "wo" && is_any_of(t5_model_types)) return "transformers keeps it in floating point";
  if (is_any_of(falcon_model_types) && std::ranges::contains(falcon_modules, name)) {
    return "it is Falcon's own kind of linear module, into which transformers cannot load codes";
  }
  return std::nullopt;
}

bool LinearModules::is_expert(std::string_view module) { return module.contains(".experts."); }

std::span<const std::string_view> LinearModules::tied_head_names() { return unstored_heads; }

}  // namespace slipway
