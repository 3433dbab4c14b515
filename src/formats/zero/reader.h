#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "tensor/checkpoint.h"

/// DeepSpeed saves into a tag folder, such as checkpoint-6750/global_step6749. Below, `names` are its entries.
namespace slipway {

/// True if DeepSpeed wrote any of them, even where the save is incomplete or its layout is refused.
bool is_zero_folder(std::span<const std::string> names);

/// The files that read_zero opens. Throws bad_input if the layout is refused, or if the names show a gap in the ranks.
std::vector<std::string> zero_files(std::span<const std::string> names);

/// The master weights, with every floating-point tensor in f32 and other buffers as they are. `open` gets one of
/// `names`. Reads no weight, and the result never reads the optimizer's moments, which are listed as `consumed`. The
/// config, the side files and `inputs` are left to the caller.
Checkpoint read_zero(const std::string& origin, std::span<const std::string> names,
                     const std::function<SharedBytes(const std::string&)>& open);

struct ZeroSurvey {
  int stage = 0;
  std::size_t ranks = 0;
  std::uint64_t weight_bytes = 0;     ///< The model-states files, and the master weights within the optimizer's.
  std::uint64_t optimizer_bytes = 0;  ///< The rest of the optimizer's files.
  /// Why read_zero would fail, or empty. If it would, the optimizer's files count whole as `optimizer_bytes`.
  std::string problem;
};

/// Reads headers only. An incomplete or refused save is a `problem`, not an error.
ZeroSurvey survey_zero(const std::filesystem::path& tag_folder);

}  // namespace slipway
