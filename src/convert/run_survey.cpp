#include "convert/run_survey.h"

#include <algorithm>

#include "base/error.h"
#include "formats/peft/adapter.h"
#include "formats/zero/reader.h"
#include "store/model_files.h"

namespace slipway {
namespace {

/// The message of what `action` throws if the files are at fault. Failures of the network or the disk pass.
template <typename Action>
std::optional<std::string> fault_in(const Action& action) {
  try {
    action();
    return std::nullopt;
  } catch (const Error& error) {
    if (error.kind() != Kind::bad_input && error.kind() != Kind::not_found) throw;
    return error.what();
  }
}

void check(const StoredWeights& weights) {
  const SourceFolder& folder = *weights.folder;
  require_files(weights);
  if (weights.is_adapter() && !folder.has(std::string{adapter_config_name})) {
    throw Error{Kind::not_found, "{} has no {}", folder.address(""), adapter_config_name};
  }
  if (folder.is_local()) refuse_placeholders(read_weights(weights), weights);
}

template <typename Test>
std::uint64_t bytes_of(const SourceFolder& folder, const Test& counts) {
  std::uint64_t bytes = 0;
  for (const std::string& name : folder.files()) bytes += counts(name) ? folder.size(name) : 0;
  return bytes;
}

bool is_optimizer(const std::string& name) { return is_training_state(name) && name.contains("optim"); }

void add_zero(RunCheckpoint& checkpoint, const SourceFolder& zero) {
  if (zero.is_local()) {
    const ZeroSurvey survey = survey_zero(zero.local_path());
    checkpoint.weight_bytes += survey.weight_bytes;
    checkpoint.optimizer_bytes += survey.optimizer_bytes;
  } else {
    checkpoint.weight_bytes += bytes_of(zero, is_weights_file);
    checkpoint.optimizer_bytes += bytes_of(zero, is_optimizer);
  }
}

/// DeepSpeed's folder beside other weights serves only to resume, and is often deleted on purpose.
void add_spare_zero(RunCheckpoint& checkpoint, const SharedFolder& folder) {
  SharedFolder zero;
  if (fault_in([&] { zero = find_zero_folder(folder); }) || !zero || zero == folder) return;
  checkpoint.optimizer_bytes += bytes_of(*zero, has_pickle_name);
  if (const auto fault = fault_in([&] { check({zero}); })) {
    checkpoint.problems.push_back("incomplete ZeRO shards: " + *fault);
  }
}

void add_weights(RunCheckpoint& checkpoint, const SharedFolder& folder) {
  const StoredWeights weights = find_weights({folder}, false);
  if (weights.is_zero()) return add_zero(checkpoint, *weights.folder);
  for (const std::string& name : weights.files()) {
    if (!name.ends_with(".json")) checkpoint.weight_bytes += folder->size(name);
  }
  if (const auto stale = stale_shards_problem(weights)) checkpoint.problems.push_back(*stale);
  add_spare_zero(checkpoint, folder);
}

}  // namespace

std::optional<std::string> why_incomplete(const SharedFolder& folder, bool master_weights) {
  return fault_in([&] { check(find_weights({folder}, master_weights)); });
}

std::optional<std::string> stale_shards_problem(const StoredWeights& weights) {
  if (weights.is_zero()) return std::nullopt;
  const std::vector<std::string> stale = stale_files(*weights.folder, weights.files());
  if (stale.empty()) return std::nullopt;
  return fmt::format("stale shards: {}; {} is read instead", format_list(stale), weights.file);
}

RunCheckpoint survey_checkpoint(const SharedFolder& folder, std::uint64_t step) {
  RunCheckpoint checkpoint{.step = step, .path = folder->address("")};
  if (const auto fault = why_incomplete(folder, false)) {
    checkpoint.complete = false;
    checkpoint.problems.push_back("incomplete: " + *fault);
  }
  if (fault_in([&] { add_weights(checkpoint, folder); })) {
    checkpoint.weight_bytes = bytes_of(*folder, is_weights_file);
    add_spare_zero(checkpoint, folder);
  }
  if (!is_zero_folder(folder->files())) checkpoint.optimizer_bytes += bytes_of(*folder, is_optimizer);
  return checkpoint;
}

}  // namespace slipway
