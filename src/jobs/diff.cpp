#include "jobs/diff.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <tuple>
#include <utility>

#include "base/error.h"
#include "convert/dequantize.h"
#include "convert/run.h"
#include "jobs/diff_shards.h"
#include "jobs/diff_side.h"
#include "model/config.h"

namespace slipway {
namespace {

using SharedConfig = std::shared_ptr<const Json>;

bool has_zero_shards(const SourcePlace& place) { return place.file.empty() && find_zero_folder(place.folder); }

/// A choice that fits neither side is made on both, which gives the usual error.
std::pair<DiffSide, DiffSide> find_sides(SourcePlace a, SourcePlace b, const SourceOptions& selection) {
  const bool any_run = is_run(a) || is_run(b);
  for (SourcePlace* place : {&a, &b}) {
    const bool takes_step = is_run(*place) || !any_run;
    *place = choose_checkpoint(*place, {takes_step ? selection.step : std::nullopt, selection.master_weights});
  }
  const auto takes_master = [&](const SourcePlace& place, const SourcePlace& other) {
    return selection.master_weights && (has_zero_shards(place) || !has_zero_shards(other));
  };
  return {DiffSide{a, takes_master(a, b)}, DiffSide{b, takes_master(b, a)}};
}

/// What a GGUF file would record of it, or all of it if it could not be converted.
SharedConfig as_gguf_holds(const SharedConfig& config) {
  try {
    return config ? std::make_shared<const Json>(write_config(read_config(*config))) : nullptr;
  } catch (const Error&) {
    return config;
  }
}

class Differ {
 public:
  Differ(const DiffSide& a, const DiffSide& b, std::size_t threads) : a_{a}, b_{b}, pool_{threads} {}

  ModelDiff compare() && {
    diff_.files = compare_files(a_.files(), b_.files(), pool_);
    const bool has_pointers = !a_.pointers().empty() || !b_.pointers().empty();
    const bool same_kind = a_.is_adapter() == b_.is_adapter() && a_.is_gguf() == b_.is_gguf();
    const auto differs = [&](const std::string& path) { return file_differs(path); };
    if (same_kind && a_.weights_paths() == b_.weights_paths() && std::ranges::none_of(a_.weights_paths(), differs)) {
      accept_same_weights(has_pointers);
      if (!a_.is_gguf()) compare_config_files();
    } else if (has_pointers) {
      give_up_on_tensors();
      diff_.config_compared = same_kind && !a_.is_gguf();
      if (diff_.config_compared) compare_config_files();
    } else if (const auto shards = open_differing_shards(a_, b_, diff_.files)) {
      diff_.notes.push_back(
          fmt::format("Shards that have the same hashes, and were not downloaded: {}.", shards->skipped_shards));
      compare_keys(shards->a.config, shards->b.config);
      compare_values(shards->a, shards->b, shards->skipped_tensors);
    } else {
      compare_contents();
    }
    return std::move(diff_);
  }

 private:
  bool file_differs(const std::string& path) const {
    return std::ranges::contains(diff_.files, path, &FileChange::path);
  }

  void accept_same_weights(bool has_pointers) {
    if (has_pointers || !a_.is_local() || !b_.is_local()) {
      diff_.notes.emplace_back("The weights files have the same hashes, so their tensors were not read.");
    } else {
      // Two copies of a damaged file are still bad input.
      a_.open_stored();
    }
  }

  void give_up_on_tensors() {
    diff_.tensors_compared = false;
    for (const auto& [label, side] : {std::pair{'A', &a_}, std::pair{'B', &b_}}) {
      std::vector<std::string> paths = side->pointers();
      if (paths.empty()) continue;
      for (std::string& path : paths) path = fmt::format("{:?}", path);
      diff_.notes.push_back(
          fmt::format("{} has only Git LFS pointers for {}; run `git lfs pull` there to compare the tensors.", label,
                      format_list(paths, 3)));
    }
  }

  /// Returns false if there is none, and the configs have yet to be compared by key.
  bool compare_config_pointers() {
    if (!a_.has_config_pointer() && !b_.has_config_pointer()) return false;
    diff_.config_compared = !file_differs(a_.config_name()) && !file_differs(b_.config_name());
    if (!diff_.config_compared) diff_.notes.emplace_back("A config is only a Git LFS pointer; run `git lfs pull`.");
    return true;
  }

  void compare_config_files() {
    if (!compare_config_pointers()) compare_keys(a_.read_config_file(), b_.read_config_file());
  }

  void compare_keys(const SharedConfig& a, const SharedConfig& b) {
    if (a && b) {
      diff_.config = compare_configs(*a, *b);
    } else if (a || b) {
      diff_.config = {{.key = a_.config_name(), .status = a ? Change::removed : Change::added, .a = a, .b = b}};
    }
  }

  /// Between two quantized models the values stay in f32, where no change of a code or a scale is rounded away.
  void decode_quantized(Checkpoint& a, Checkpoint& b) {
    Quantization of_a = find_quantization(a);
    Quantization of_b = find_quantization(b);
    const bool both = !of_a.scheme.empty() && !of_b.scheme.empty();
    for (const auto& [label, model, quantization] : {std::tie("A", a, of_a), std::tie("B", b, of_b)}) {
      if (quantization.scheme.empty()) continue;
      diff_.notes.push_back(
          fmt::format("{} is {}, and its weights were compared as decoded.", label, quantization.scheme));
      // These are compared as they are.
      quantization.activation_scales.clear();
      model = dequantize(model, quantization);
      if (!both) continue;
      for (NamedTensor& named : model.tensors) named.tensor = Tensor{named.tensor.unrounded()};
    }
  }

  void compare_contents() {
    const bool as_adapters = a_.is_adapter() && b_.is_adapter();
    Checkpoint a = as_adapters ? a_.open_stored() : a_.open_whole();
    Checkpoint b = as_adapters ? b_.open_stored() : b_.open_whole();
    if (a_.is_gguf() != b_.is_gguf()) {
      diff_.notes.emplace_back("Of the config, only the settings that GGUF records were compared.");
      compare_keys(as_gguf_holds(a.config), as_gguf_holds(b.config));
    } else if (!compare_config_pointers()) {
      compare_keys(a.config, b.config);
    }
    if (a_.is_adapter() != b_.is_adapter()) diff_.notes.emplace_back("The adapter was merged into its base model.");

    decode_quantized(a, b);
    compare_values(a, b, 0);
  }

  void compare_values(const Checkpoint& a, const Checkpoint& b, std::size_t known_to_be_same) {
    WeightsComparison weights = compare_weights(a, b, pool_);
    weights.same += known_to_be_same;
    diff_.tensors = std::move(weights.changes);
    std::ranges::move(weights.notes, std::back_inserter(diff_.notes));
    if (!diff_.tensors.empty()) diff_.notes.push_back(fmt::format("Tensors that are the same: {}.", weights.same));
  }

  const DiffSide& a_;
  const DiffSide& b_;
  ThreadPool pool_;
  ModelDiff diff_;
};

}  // namespace

bool ModelDiff::identical() const {
  return config_compared && tensors_compared && tensors.empty() && std::ranges::all_of(config, &ConfigChange::noise);
}

ModelDiff diff_models(const std::string& a, const std::string& b, const SourceOptions& selection, std::size_t threads) {
  SourcePlace place_a = find_source(a);
  auto [side_a, side_b] = find_sides(std::move(place_a), find_source(b), selection);
  side_a.match_name_with(side_b);
  return Differ{side_a, side_b, threads}.compare();
}

}  // namespace slipway
