#include "convert/run.h"

#include <algorithm>
#include <charconv>

#include "base/folder.h"

namespace slipway {

std::vector<RunCheckpoint> list_run(const std::string& source) {
  std::vector<RunCheckpoint> checkpoints;
  if (!is_folder(source)) return checkpoints;
  for (const std::string& name : list_folder(source)) {
    if (!name.starts_with("checkpoint-") && !name.starts_with("checkpoint_step_")) continue;
    RunCheckpoint checkpoint{.path = std::filesystem::path{source} / name};
    std::from_chars(name.data() + name.find_last_of("-_") + 1, name.data() + name.size(), checkpoint.step);
    checkpoints.push_back(checkpoint);
  }
  std::ranges::sort(checkpoints, {}, &RunCheckpoint::step);
  return checkpoints;
}

}  // namespace slipway
