#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "store/source_folder.h"

namespace slipway {

/// One save of a training run.
struct RunCheckpoint {
  std::uint64_t step = 0;
  std::string path;  ///< A SOURCE that opens it: a local folder, or hf://org/name/checkpoint-N.
  std::uint64_t weight_bytes = 0;
  std::uint64_t optimizer_bytes = 0;  ///< With all of DeepSpeed's folder, where other weights stand beside that.
  bool complete = true;               ///< False if its weights cannot be read.
  std::vector<std::string> problems;  ///< Also those that leave it usable, such as stale shards.
};

/// The `checkpoint-N` and `checkpoint_step_N` folders of a local folder or a Hub repository, in numeric order. Empty
/// if the SOURCE is not a run. Downloads no weights.
std::vector<RunCheckpoint> list_run(const std::string& source);
std::vector<RunCheckpoint> list_run(const SourcePlace& place);

/// The N of such a folder's name.
std::optional<std::uint64_t> step_of(std::string_view name);

bool is_run(const SourcePlace& place);

struct StepChoice {
  std::optional<std::string> step;  ///< A number, or "latest" for the last whose weights are complete.
  bool master_weights = false;      ///< Which weights have to be complete.
  bool takes_step = true;           ///< False where --step would not apply, so that no error advises it.
};

/// With no step it is `place` itself, unless that is a run with no model of its own. Throws, listing the steps, if the
/// choice leads to no checkpoint.
SourcePlace choose_checkpoint(const SourcePlace& place, const StepChoice& choice);

}  // namespace slipway
