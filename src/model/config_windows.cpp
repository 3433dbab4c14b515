#include <nlohmann/json.hpp>

#include <algorithm>
#include <utility>

#include "base/format.h"
#include "model/config.h"
#include "model/config_parts.h"

namespace slipway {
namespace {

/// Indexed by whether the layer slides.
constexpr std::string_view layer_type_names[] = {"full_attention", "sliding_attention"};

std::size_t window_size(const Field& config, const WindowRules& rules) {
  if (rules.layers == WindowRules::Layers::upper && !config["use_sliding_window"].flag(false)) return 0;
  const Field window = config["sliding_window"];
  return window.is_given() ? window.optional_integer(1, max_config_size).value_or(0) : rules.default_window;
}

std::vector<bool> layers_by_rule(const Field& config, const WindowRules& rules, const ModelSpec& spec) {
  if (rules.layers == WindowRules::Layers::periodic) {
    const auto period =
        rules.period_key.empty() ? std::nullopt : config[rules.period_key].optional_integer(1, max_config_size);
    return periodic_layers(spec.layers, period.value_or(rules.period));
  }
  std::vector<bool> slides(spec.layers, spec.sliding_window != 0);
  if (rules.layers == WindowRules::Layers::upper && spec.sliding_window != 0) {
    constexpr std::int64_t default_full_layers = 28;
    const std::size_t full =
        config["max_window_layers"].optional_integer(0, max_config_size).value_or(default_full_layers);
    std::fill_n(slides.begin(), std::min(full, spec.layers), false);
  }
  return slides;
}

std::vector<bool> listed_layers(const Field& types, std::size_t layers) {
  std::vector<bool> slides;
  for (const Field& type : types.items(max_layers)) slides.push_back(type.choice<bool>(layer_type_names));
  if (slides.size() != layers) types.must_be(fmt::format("a list with an entry for each of the {} layers", layers));
  return slides;
}

}  // namespace

std::vector<bool> periodic_layers(std::size_t layers, std::size_t period) {
  std::vector<bool> slides(layers);
  for (std::size_t layer = 0; layer < layers; ++layer) slides[layer] = (layer + 1) % period != 0;
  return slides;
}

void read_windows(const Field& config, const WindowRules& rules, ModelSpec& spec) {
  if (rules.layers == WindowRules::Layers::none) return;
  spec.sliding_window = window_size(config, rules);
  std::vector<bool> slides = layers_by_rule(config, rules, spec);
  if (const Field types = config["layer_types"]) {
    std::vector<bool> listed = listed_layers(types, spec.layers);
    if (!rules.listed && listed != slides) types.fail("is not supported: 'sliding_window' decides for every layer");
    slides = std::move(listed);
  }
  if (!std::ranges::contains(slides, true)) {
    spec.sliding_window = 0;
    return;
  }
  if (spec.sliding_window == 0) config["sliding_window"].fail("is not set or not in use, although some layers slide");
  spec.sliding_layers = std::move(slides);
}

void write_windows(const ModelSpec& spec, const WindowRules& rules, Json& config) {
  if (rules.layers == WindowRules::Layers::none) return;
  const bool any = !spec.sliding_layers.empty();
  if (rules.layers == WindowRules::Layers::upper) config["use_sliding_window"] = any;
  config["sliding_window"] = any ? Json(spec.sliding_window) : Json();
  if (rules.needs_window && !any) config["sliding_window"] = spec.context_length;

  const bool all = any && !std::ranges::contains(spec.sliding_layers, false);
  if ((!any && !rules.needs_window) || (all && rules.layers == WindowRules::Layers::all)) return;
  for (std::size_t layer = 0; layer < std::min(spec.layers, max_layers); ++layer) {
    config["layer_types"].push_back(layer_type_names[spec.slides(layer) ? 1 : 0]);
  }
}

}  // namespace slipway
