#include "formats/peft/keys.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>
#include <span>
#include <vector>

namespace slipway {
namespace {

using Part = AdapterKey::Part;
using Words = std::vector<std::string_view>;

/// Steps of a name that only say what a module was wrapped in during training.
constexpr std::string_view wrappers[] = {"base_layer", "token_adapter", "_orig_mod", "_fsdp_wrapped_module",
                                         "_checkpoint_wrapped_module"};

/// MODULE.marker[.ADAPTER][.ending]
struct Spelling {
  std::string_view marker;
  std::string_view ending;
  Part part;
};

constexpr Spelling spellings[] = {
    {"lora_A", "weight", Part::down},
    {"lora_B", "weight", Part::up},
    {"lora_B", "bias", Part::up_bias},
    {"lora_embedding_A", "", Part::embedding_down},
    {"lora_embedding_B", "", Part::embedding_up},
    {"lora_magnitude_vector", "weight", Part::magnitude},
    {"lora_magnitude_vector", "", Part::magnitude},
    {"trainable_tokens_delta", "", Part::tokens},
};

std::string joined_name(std::span<const std::string_view> words) { return fmt::to_string(fmt::join(words, ".")); }

Words model_words(std::string_view key) {
  Words words;
  for (const auto word : std::views::split(key, '.')) {
    if (!std::ranges::contains(wrappers, std::string_view{word})) words.emplace_back(word);
  }
  constexpr std::string_view peft_prefix[] = {"base_model", "model"};
  if (const auto found = std::ranges::search(words, peft_prefix)) words.erase(words.begin(), found.end());
  return words;
}

AdapterKey parameter_key(Words words) {
  AdapterKey key;
  if (const auto copy = std::ranges::find(words, "modules_to_save"); words.end() - copy > 1) {
    // PEFT's saving takes out the adapter's name only where it comes just before the parameter's.
    const bool named = words.end() - copy > 2;
    key = {.part = Part::copy, .adapter = named ? std::string{copy[1]} : ""};
    words.erase(copy, copy + (named ? 2 : 1));
  } else if (std::erase(words, "original_module") > 0) {
    key.part = Part::original;
  }
  key.target = joined_name(words);
  if (!words.empty()) words.pop_back();
  key.module = joined_name(words);
  return key;
}

}  // namespace

AdapterKey parse_adapter_key(std::string_view key) {
  const Words words = model_words(key);
  for (const auto& [marker, ending, part] : spellings) {
    const auto found = std::ranges::find(words, marker);
    if (found == words.end()) continue;
    std::span rest{found + 1, words.end()};
    if (!ending.empty()) {
      if (rest.empty() || rest.back() != ending) continue;
      rest = rest.first(rest.size() - 1);
    }
    if (rest.size() > 1) continue;
    const std::string module = joined_name({words.begin(), found});
    return {part, module, module + (part == Part::up_bias ? ".bias" : ".weight"), joined_name(rest)};
  }
  return parameter_key(words);
}

}  // namespace slipway
