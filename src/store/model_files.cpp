#include "store/model_files.h"

#include <algorithm>
#include <functional>

#include "base/error.h"
#include "base/strings.h"
#include "formats/onnx/graph_summary.h"
#include "formats/onnx/package.h"
#include "formats/peft/adapter.h"
#include "formats/tokenizer_files.h"

namespace slipway {
namespace {

/// Apart from the tokenizer's.
constexpr std::string_view usual_side_files[] = {
    "config.json", "generation_config.json", "chat_template.jinja", "chat_template.json", "README.md", "LICENSE"};
constexpr std::string_view legal_prefixes[] = {"license", "licence", "notice", "use_policy", "copying"};

constexpr std::string_view model_weights_names[] = {"model.safetensors.index.json", "model.safetensors",
                                                    "pytorch_model.bin.index.json", "pytorch_model.bin"};
constexpr std::string_view pickle_suffixes[] = {".bin", ".pt", ".pth", ".ckpt"};
constexpr std::string_view training_prefixes[] = {
    "training_args", "optimizer",     "scheduler",    "scaler",        "rng_state",         "random_states",
    "sampler",       "dl_state_dict", "lr_scheduler", "trainer_state", "custom_checkpoint_"};
constexpr std::string_view index_suffix = ".index.json";

bool starts_with_any(std::string_view name, std::span<const std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return name.starts_with(prefix); });
}

/// In the order of preference.
enum class WeightsKind { safetensors_index, safetensors, gguf, pickle_index, pickle, onnx, none };

WeightsKind kind_of(std::string_view name) {
  if (is_training_state(name)) return WeightsKind::none;
  const bool index = name.ends_with(index_suffix);
  if (index) name.remove_suffix(index_suffix.size());
  if (name.ends_with(".safetensors")) return index ? WeightsKind::safetensors_index : WeightsKind::safetensors;
  if (has_pickle_name(name)) return index ? WeightsKind::pickle_index : WeightsKind::pickle;
  if (name.ends_with(".onnx") && !index) return WeightsKind::onnx;
  return name.ends_with(".gguf") && !index ? WeightsKind::gguf : WeightsKind::none;
}

[[noreturn]] void refuse_without_weights(const SourceFolder& folder) {
  folder.require_online("weights");
  std::vector<std::string> others;
  std::ranges::remove_copy_if(folder.files(), std::back_inserter(others), is_side_file);
  for (const std::string& name : folder.folders()) others.push_back(name + '/');
  throw Error{Kind::bad_input, "{} has no safetensors, PyTorch or GGUF weights{}", folder.address(""),
              others.empty() ? "" : fmt::format("; its other files are {}", format_list(others))};
}

}  // namespace

bool is_side_file(std::string_view name) {
  if (name.contains('/')) return is_template_file(name) && std::ranges::count(name, '/') == 1;
  if (std::ranges::contains(usual_side_files, name) || is_tokenizer_file(name)) return true;
  if (name.ends_with("processor_config.json") || name == "smash_config.json" || name.ends_with(".spm")) return true;
  if (name.ends_with(".py") || name.ends_with(".tiktoken")) return true;
  const std::string lower = ascii_lowered(name);
  const bool is_text = !lower.contains('.') || lower.ends_with(".md") || lower.ends_with(".txt");
  return lower == "readme.md" || (is_text && starts_with_any(lower, legal_prefixes));
}

std::vector<std::string> side_file_names(const SourceFolder& folder) {
  std::vector<std::string> names = folder.files();
  if (const std::string templates = "additional_chat_templates"; std::ranges::contains(folder.folders(), templates)) {
    const SharedFolder inner = folder.enter(templates);
    for (const std::string& name : inner->files()) names.push_back(fmt::format("{}/{}", templates, name));
  }
  std::erase_if(names, std::not_fn(is_side_file));
  return names;
}

bool is_training_state(std::string_view name) {
  const bool state_format = has_pickle_name(name) || name.ends_with(".pkl") || name == "optimizer.safetensors";
  return state_format && (starts_with_any(name, training_prefixes) || name.ends_with("optim_states.pt") ||
                          name.contains("optimizer.pt"));
}

bool has_pickle_name(std::string_view name) {
  return std::ranges::any_of(pickle_suffixes, [&](std::string_view suffix) { return name.ends_with(suffix); });
}

bool is_weights_file(std::string_view name) { return kind_of(name) != WeightsKind::none; }

bool has_shard_name(std::string_view name) {
  const std::size_t of = name.rfind("-of-");
  const auto is_digit = [&](std::size_t at) { return at < name.size() && name[at] >= '0' && name[at] <= '9'; };
  return of != std::string_view::npos && is_digit(of - 1) && is_digit(of + 4);
}

std::vector<std::string> usual_model_files() {
  std::vector<std::string> names{std::begin(usual_side_files), std::end(usual_side_files)};
  names.insert(names.end(), std::begin(usual_tokenizer_files), std::end(usual_tokenizer_files));
  names.insert(names.end(), std::begin(model_weights_names), std::end(model_weights_names));
  names.insert(names.end(), std::begin(adapter_weights_names), std::end(adapter_weights_names));
  names.emplace_back(adapter_config_name);
  return names;
}

std::optional<std::string> usual_weights(std::span<const std::string> names) {
  using Choices = std::span<const std::string_view>;
  for (const Choices choices : {Choices{model_weights_names}, Choices{adapter_weights_names}}) {
    const auto found = std::ranges::find_first_of(choices, names);
    if (found != choices.end()) return std::string{*found};
  }
  return std::nullopt;
}

std::string choose_weights(const SourceFolder& folder) {
  if (auto usual = usual_weights(folder.files())) return *std::move(usual);
  WeightsKind best = WeightsKind::none;
  for (const std::string& name : folder.files()) best = std::min(best, kind_of(name));
  if (best == WeightsKind::none) refuse_without_weights(folder);

  std::vector<std::string> found = folder.files();
  std::erase_if(found, [&](const std::string& name) { return kind_of(name) != best; });
  if (best != WeightsKind::gguf && std::ranges::all_of(found, has_shard_name) &&
      !found.front().contains("-of-00001.")) {
    throw Error{Kind::bad_input, "{} has shards ({}) but not their index; it is missing, or the save did not finish",
                folder.address(""), format_list(found)};
  }
  if (found.size() > 1) {
    throw Error{Kind::bad_input, "{} has several weights files ({}); name one, as in {}", folder.address(""),
                format_list(found), folder.address(found.front())};
  }
  return found.front();
}

ShardIndex read_shard_index(const SourceFolder& folder, const std::string& name) {
  folder.fetch({&name, 1});
  return read_shard_index(*folder.open(name));
}

std::vector<std::string> weights_files(const SourceFolder& folder, const std::string& name) {
  std::vector<std::string> names{name};
  if (name.ends_with(".json")) std::ranges::copy(read_shard_index(folder, name).shards, std::back_inserter(names));
  if (name.ends_with(".onnx")) {
    std::ranges::copy(summarize_onnx_graph(*folder.open(name)).data_files, std::back_inserter(names));
    for (const std::string_view manifest : {genai_config_name, inference_metadata_name}) {
      if (std::ranges::contains(folder.files(), manifest)) names.emplace_back(manifest);
    }
  }
  return names;
}

std::vector<std::string> stale_files(const SourceFolder& folder, std::span<const std::string> used) {
  std::filesystem::path single = used.front();
  if (used.front().ends_with(index_suffix)) single = single.stem().stem();
  const std::string shard_prefix = single.stem().native() + '-';
  std::vector<std::string> stale;
  for (const std::string& name : folder.files()) {
    const bool is_shard =
        has_shard_name(name) && name.starts_with(shard_prefix) && name.ends_with(single.extension().native());
    if ((is_shard || name == single) && !std::ranges::contains(used, name)) stale.push_back(name);
  }
  return stale;
}

}  // namespace slipway
