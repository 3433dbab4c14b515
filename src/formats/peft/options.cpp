#include "formats/peft/options.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

#include "base/format.h"
#include "base/strings.h"

namespace slipway {
namespace {

constexpr std::int64_t default_rank = 8;
constexpr std::int64_t max_rank = 65'536;
constexpr double default_alpha = 8;
constexpr double max_alpha = 1e12;

constexpr std::string_view methods[] = {"LORA", "TRAINABLE_TOKENS"};
constexpr std::string_view plain_inits[] = {"gaussian", "eva", "orthogonal", "mica"};

constexpr std::string_view applied_options[] = {"peft_type",         "base_model_name_or_path",
                                                "revision",          "r",
                                                "lora_alpha",        "rank_pattern",
                                                "alpha_pattern",     "use_rslora",
                                                "use_dora",          "lora_bias",
                                                "modules_to_save",   "trainable_token_indices",
                                                "token_indices",     "fan_in_fan_out",
                                                "init_lora_weights", "ensure_weight_tying"};

/// These say which tensors the file holds, or how they were trained, or tune something that another option turns on.
constexpr std::string_view harmless_options[] = {
    "task_type",           "auto_mapping",    "peft_version",          "inference_mode",
    "target_modules",      "exclude_modules", "layers_pattern",        "bias",
    "layers_to_transform", "modules_to_tie",  "target_modules_to_tie", "lora_dropout",
    "runtime_config",      "merge_weights",   "init_weights",          "megatron_core",
    "qalora_group_size",   "eva_config",      "corda_config",          "lora_ga_config",
    "loftq_config"};

bool is_set(const Field& option) {
  const Json& value = option.json();
  return !(value.empty() || value == false || option.is_zero() || (option.is_text() && option.text().empty()));
}

void check_init(const Field& init) {
  if (!init.is_text()) {
    init.flag(true);
    return;
  }
  const std::string name = ascii_lowered(init.text());
  if (std::ranges::contains(plain_inits, name)) return;
  init.fail(fmt::format(
      "is {:?}. PiSSA, OLoRA, CorDA, LoftQ and LoRA-GA change the base's weights before training, so the original base "
      "would give a wrong model. Save the adapter as a plain LoRA with PEFT's "
      "path_initial_model_for_weight_conversion; "
      "or, if the base that you have is the changed one, set this to true",
      init.text()));
}

Field checked(const Field& config) {
  config["peft_type"].choice<int>(methods);
  check_init(config["init_lora_weights"]);
  for (const Field& option : config.members()) {
    if (std::ranges::contains(applied_options, option.key()) || std::ranges::contains(harmless_options, option.key())) {
      continue;
    }
    if (is_set(option)) {
      option.fail("is set, and a plain merge may not give the trained model; merge with PEFT and convert its result");
    }
  }
  return config;
}

std::string text_or_empty(const Field& field) { return field ? field.text() : ""; }

}  // namespace

AdapterOptions::AdapterOptions(const Field& config)
    : base_model{text_or_empty(config["base_model_name_or_path"])},
      base_revision{text_or_empty(config["revision"])},
      dora{config["use_dora"].flag(false)},
      lora_bias{config["lora_bias"].flag(false)},
      fan_in_fan_out{config["fan_in_fan_out"].flag(false)},
      config_{checked(config)},
      ranks_{config["rank_pattern"]},
      alphas_{config["alpha_pattern"]} {
  for (const Field& module : config["modules_to_save"].items()) copied_.push_back(module.text());
  if (config["ensure_weight_tying"].flag(false)) copied_.clear();
}

std::size_t AdapterOptions::rank(std::string_view module) const {
  return ranks_.find(module).value_or(config_["r"]).optional_integer(1, max_rank).value_or(default_rank);
}

float AdapterOptions::scale(std::string_view module) const {
  const Field alpha = alphas_.find(module).value_or(config_["lora_alpha"]);
  if (alpha.is_given() && !alpha) alpha.must_be("a number");
  const auto divisor = static_cast<double>(rank(module));
  return static_cast<float>(alpha.number(-max_alpha, max_alpha, default_alpha) /
                            (config_["use_rslora"].flag(false) ? std::sqrt(divisor) : divisor));
}

bool AdapterOptions::is_copied(std::string_view module) const {
  // PEFT copies every module whose name ends so, with all that is inside it.
  const std::string closed = fmt::format("{}.", module);
  return std::ranges::any_of(copied_, [&](const std::string& ending) { return closed.contains(ending + '.'); });
}

std::vector<std::size_t> AdapterOptions::trainable_rows(std::string_view module) const {
  Field list = config_[config_["token_indices"] ? "token_indices" : "trainable_token_indices"];
  if (list.is_object()) {
    const std::vector<Field> lists = list.members();
    const auto own = std::ranges::find_if(lists, [&](const Field& entry) { return module.ends_with(entry.key()); });
    // A head that is not listed follows the embedding that it is tied to.
    if (own == lists.end() && lists.size() != 1) list.fail(fmt::format("does not list {:?}", module));
    list = own == lists.end() ? lists.front() : *own;
  }
  if (!list) list.fail(fmt::format("must list the tokens that were trained in {:?}", module));
  std::vector<std::size_t> rows;
  for (const Field& row : list.items()) rows.push_back(row.integer(0, INT32_MAX));
  return rows;
}

}  // namespace slipway
