#include "convert/source.h"

#include <algorithm>
#include <utility>

#include "base/error_context.h"
#include "base/progress.h"
#include "base/quoting.h"
#include "convert/average.h"
#include "convert/dequantize.h"
#include "convert/lora.h"
#include "convert/run.h"
#include "convert/source_side_files.h"
#include "convert/source_weights.h"
#include "formats/gguf/reader.h"
#include "formats/tokenizer_files.h"
#include "store/hub.h"
#include "store/lfs_objects.h"
#include "store/model_files.h"
#include "store/private_links.h"
#include "text/tokenizer.h"

namespace slipway {
namespace {

namespace fs = std::filesystem;

Checkpoint open_weights(const SourcePlace& place, const StoredWeights& weights) {
  const SourceFolder& folder = *weights.folder;
  Checkpoint beside;
  require_files(weights);
  if (!weights.is_gguf()) add_side_files(beside, weights.folder, SideFileChoice::all);
  const std::vector<std::string> names = weights.files();
  folder.fetch(names);
  folder.remember();

  Checkpoint checkpoint = read_weights(weights);
  refuse_placeholders(checkpoint, weights);
  if (!weights.is_gguf()) {
    checkpoint.origin = place.address();
    checkpoint.config = beside.config;
    checkpoint.files = beside.files;
  }
  checkpoint.inputs = beside.inputs;
  if (place.file.empty()) checkpoint.inputs.push_back(place.folder->local_path());
  for (const std::string& name : names) checkpoint.inputs.push_back(folder.local_path() / name);
  const Quantization quantization = find_quantization(checkpoint);
  return dequantize(std::move(checkpoint), quantization);
}

Adapter open_adapter(const SourcePlace& place) {
  const SourceFolder& folder = *place.folder;
  std::vector<std::string> names = side_file_names(folder);
  names.emplace_back(adapter_config_name);
  folder.fetch(folder.available(names));
  const auto* weights = std::ranges::find_first_of(adapter_weights_names, folder.files());
  if (weights != std::end(adapter_weights_names)) folder.fetch(std::vector{std::string{*weights}});
  folder.remember();
  const auto open = [&](const std::filesystem::path& path) {
    refuse_private_link(folder.local_path(), path);
    return open_through_lfs(path);
  };
  Adapter adapter = read_adapter(place.file.empty() ? folder.local_path() : folder.local_path() / place.file, open);
  if (step_of(folder.name())) {
    // Its tokenizer may be at the top of its run.
    Checkpoint beside;
    add_side_files(beside, place.folder, SideFileChoice::all);
    for (const auto& [name, file] : beside.files) {
      if (is_tokenizer_file(name) || is_template_file(name)) adapter.files.emplace(name, file);
    }
    adapter.inputs.insert(adapter.inputs.end(), beside.inputs.begin(), beside.inputs.end());
  }
  return adapter;
}

/// Training records the base as it was typed, so a relative path may start at the working folder, the adapter or its
/// run.
std::string base_source(const Adapter& adapter, const SourceFolder& folder) {
  if (adapter.base_model.empty()) throw Error{Kind::bad_input, "it has no 'base_model_name_or_path'"};
  std::vector<fs::path> starts{"", folder.local_path()};
  if (step_of(folder.name())) starts.push_back(folder.local_path() / "..");
  for (const fs::path& start : starts) {
    std::error_code ignored;
    if (fs::exists(start / adapter.base_model, ignored)) return start / adapter.base_model;
  }
  const bool pinned = !adapter.base_revision.empty() && parse_hub_location(adapter.base_model);
  return pinned ? adapter.base_model + '@' + adapter.base_revision : adapter.base_model;
}

SourcePlace find_base(const Adapter& adapter, const SourcePlace& place) {
  try {
    SourcePlace base = choose_checkpoint(find_source(base_source(adapter, *place.folder)), {.takes_step = false});
    if (find_weights(base, false).is_adapter()) throw Error{Kind::bad_input, "{} is an adapter too", base.address()};
    log_info("The base model of {} is {}", place.address(), one_line(base.address()));
    return base;
  } catch (const Error& error) {
    if (error.kind() == Kind::interrupted) throw;
    throw Error{error.kind(), "{}: cannot open the adapter's base model: {}; give the base as SOURCE, with --lora {}",
                place.address(), one_line(error.what(), 1000), shell_quoted(place.address())};
  }
}

Checkpoint open_model(const SourcePlace& place, bool master_weights) {
  const StoredWeights weights = find_weights(place, master_weights);
  if (master_weights && std::ranges::contains(place.folder->files(), adapter_config_name)) {
    throw Error{Kind::bad_input,
                "{}: holds an adapter, which cannot be merged from its master weights; leave --master-weights out, or "
                "give {} as SOURCE for the raw tensors",
                place.address(), weights.folder->address("")};
  }
  if (!weights.is_adapter()) {
    const bool passed_over = place.file.empty() && std::ranges::contains(weights.folder->files(), adapter_config_name);
    if (passed_over) log_info("{} also holds an adapter, which only --lora merges", place.address());
    return open_weights(place, weights);
  }
  const Adapter adapter = open_adapter(place);
  const SourcePlace base = find_base(adapter, place);
  return merge_lora(open_weights(base, find_weights(base, false)), adapter);
}

/// A folder need not hold weights to give a tokenizer.
Checkpoint open_side_files(const SourcePlace& place) {
  const std::vector<std::string>& names = place.folder->files();
  const auto holds = [&](std::string_view ending) {
    return std::ranges::any_of(names, [&](const std::string& name) { return name.ends_with(ending); });
  };
  const bool holds_tokenizer = has_tokenizer(names);
  if (!place.file.empty() || (holds(".gguf") && !holds_tokenizer)) {
    const StoredWeights weights = find_weights(place, false);
    if (weights.is_gguf()) return read_gguf_side_files(weights.folder->open(weights.file));
  }
  if (!holds_tokenizer && holds(adapter_config_name) && find_weights(place, false).is_adapter()) {
    return open_side_files(find_base(open_adapter(place), place));
  }
  Checkpoint checkpoint{.origin = place.address()};
  add_side_files(checkpoint, place.folder, SideFileChoice::all);
  place.folder->remember();
  return checkpoint;
}

}  // namespace

Checkpoint open_source(const std::string& source, const SourceOptions& options) {
  const SourcePlace place = find_source(source);
  const std::optional<SourcePlace> lora = options.lora.transform(find_source);
  StepChoice model_choice{options.step, options.master_weights};
  StepChoice lora_choice{.takes_step = lora && !is_run(place)};
  if (lora_choice.takes_step && is_run(*lora)) std::swap(model_choice.step, lora_choice.step);

  // Mistakes in any of the names come to light before a model is downloaded.
  std::vector<SourcePlace> places{choose_checkpoint(place, model_choice)};
  for (const std::string& other : options.average) {
    places.push_back(choose_checkpoint(find_source(other), {.takes_step = false}));
  }
  std::optional<Adapter> adapter;
  if (lora) adapter = open_adapter(choose_checkpoint(*lora, lora_choice));

  std::vector<Checkpoint> models;
  models.reserve(places.size());
  for (const SourcePlace& chosen : places) models.push_back(open_model(chosen, options.master_weights));
  Checkpoint model = models.size() == 1 ? std::move(models.front()) : average(std::move(models));
  return adapter ? merge_lora(std::move(model), *adapter) : model;
}

Checkpoint open_checkpoint(const std::string& source, Fetch what) {
  return what == Fetch::model ? open_source(source, {}) : open_side_files(find_source(source));
}

}  // namespace slipway
