#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace slipway {

/// One save of a training run.
struct RunCheckpoint {
  std::uint64_t step = 0;
  std::string path;  ///< A SOURCE that opens it: a local folder, or hf://org/name/checkpoint-N.
  std::uint64_t weight_bytes = 0;
  std::uint64_t optimizer_bytes = 0;
  bool complete = true;               ///< False if its weights cannot be read.
  std::vector<std::string> problems;  ///< Also those that leave it usable, such as stale shards.
};

/// The `checkpoint-N` and `checkpoint_step_N` folders of a local folder or a Hub repository, in numeric order. Empty
/// if the SOURCE is not a run. Downloads no weights.
std::vector<RunCheckpoint> list_run(const std::string& source);

}  // namespace slipway
