#include "store/model_files.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cctype>
#include <ranges>
#include <set>

#include "base/error.h"
#include "base/json.h"

namespace slipway {
namespace {

constexpr std::string_view usual_side_files[] = {"config.json",
                                                 "generation_config.json",
                                                 "tokenizer.json",
                                                 "tokenizer_config.json",
                                                 "special_tokens_map.json",
                                                 "added_tokens.json",
                                                 "tokenizer.model",
                                                 "vocab.json",
                                                 "merges.txt",
                                                 "chat_template.jinja",
                                                 "chat_template.json",
                                                 "README.md",
                                                 "LICENSE"};
constexpr std::string_view other_side_files[] = {"vocab.txt", "spiece.model", "sentencepiece.bpe.model"};
constexpr std::string_view legal_prefixes[] = {"license", "licence", "notice", "use_policy", "copying"};

constexpr std::string_view usual_weights[] = {"model.safetensors.index.json", "model.safetensors"};
constexpr std::string_view weights_suffixes[] = {".safetensors.index.json", ".safetensors", ".gguf"};

bool starts_with_any(std::string_view name, std::span<const std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return name.starts_with(prefix); });
}

}  // namespace

bool is_side_file(std::string_view name) {
  if (name.contains('/')) {
    return name.starts_with("additional_chat_templates/") && name.ends_with(".jinja") &&
           std::ranges::count(name, '/') == 1;
  }
  if (std::ranges::contains(usual_side_files, name) || std::ranges::contains(other_side_files, name)) return true;
  if (name.ends_with(".py") || name.ends_with(".tiktoken")) return true;
  std::string lower{name};
  std::ranges::transform(lower, lower.begin(), [](unsigned char letter) { return std::tolower(letter); });
  const bool is_text = !lower.contains('.') || lower.ends_with(".md") || lower.ends_with(".txt");
  return lower == "readme.md" || (is_text && starts_with_any(lower, legal_prefixes));
}

std::vector<std::string> usual_model_files() {
  std::vector<std::string> names{std::begin(usual_side_files), std::end(usual_side_files)};
  names.insert(names.end(), std::begin(usual_weights), std::end(usual_weights));
  return names;
}

std::string choose_weights(std::span<const std::string> names, std::string_view origin) {
  for (const std::string_view usual : usual_weights) {
    if (std::ranges::contains(names, usual)) return std::string{usual};
  }
  for (const std::string_view suffix : weights_suffixes) {
    std::vector<std::string> found;
    std::ranges::copy_if(names, std::back_inserter(found),
                         [&](const std::string& name) { return name.ends_with(suffix) && !name.contains('/'); });
    if (found.size() == 1) return found.front();
    if (found.size() > 1) {
      throw Error{Kind::bad_input, "{0} has several weights files ({1}); name one, as in {0}/{2}", origin,
                  format_list(found), found.front()};
    }
  }
  std::vector<std::string> others;
  std::ranges::copy_if(names, std::back_inserter(others),
                       [](const std::string& name) { return !is_side_file(name) && !name.starts_with('.'); });
  throw Error{Kind::bad_input, "{} has no safetensors or GGUF weights{}", origin,
              others.empty() ? "" : fmt::format("; its other files are {}", format_list(others))};
}

std::vector<std::string> shards_of(std::string_view index_text, std::string_view origin) {
  const Json index = parse_json(index_text, origin);
  const auto map = index.find("weight_map");
  if (map == index.end() || !map->is_object()) {
    throw Error{Kind::bad_input, "{}: 'weight_map' must be an object of tensor names and files", origin};
  }
  std::set<std::string> shards;
  for (const Json& shard : *map) {
    if (!shard.is_string() || !is_contained_path(shard.get_ref<const std::string&>())) {
      throw Error{Kind::bad_input, "{}: 'weight_map' holds {}, which is not a file in the model's folder", origin,
                  dump_json(shard).substr(0, 200)};
    }
    shards.insert(shard.get<std::string>());
  }
  return {shards.begin(), shards.end()};
}

bool is_contained_path(std::string_view path) {
  const auto is_name = [](auto part) {
    const std::string_view name{part};
    return !name.empty() && name != "." && name != "..";
  };
  const auto is_control = [](unsigned char letter) { return std::iscntrl(letter) != 0; };
  return !path.empty() && std::ranges::none_of(path, is_control) &&
         std::ranges::all_of(std::views::split(path, '/'), is_name);
}

}  // namespace slipway
