#include "measure/load_prompts.h"

#include <random>

namespace slipway {

std::span<const std::string_view> filler_words() {
  static constexpr std::string_view words[] = {
      " time",  " year",  " day",   " way",   " world", " life",  " hand",  " part",  " place", " work",  " week",
      " case",  " point", " house", " water", " room",  " night", " story", " book",  " word",  " side",  " head",
      " line",  " game",  " city",  " name",  " team",  " idea",  " body",  " face",  " door",  " light", " road",
      " river", " field", " table", " music", " paper", " land",  " food",  " small", " large", " old",   " new",
      " long",  " open",  " high",  " green", " white", " early", " make",  " take",  " find",  " give",  " tell",
      " keep",  " show",  " play",  " move",  " read",  " turn",  " start", " help",  " walk"};
  return words;
}

std::vector<std::size_t> draw_prompt(std::uint64_t seed, std::size_t index, std::size_t length, std::size_t choices) {
  std::mt19937_64 random{seed};
  std::vector<std::size_t> prompt(length);
  // The index is spelled out in base `choices`, lowest digit first. Each digit is shifted by an amount that depends
  // on the digits before it, which keeps prompts distinct and makes them look random.
  for (std::size_t& choice : prompt) {
    choice = (random() % choices + index % choices) % choices;
    index /= choices;
    random.seed(random() + choice);
  }
  return prompt;
}

}  // namespace slipway
