#pragma once

#include <string>
#include <vector>

#include "base/json.h"
#include "convert/source.h"
#include "measure/config_comparison.h"
#include "measure/file_comparison.h"
#include "measure/weights_comparison.h"

namespace slipway {

struct ModelDiff {
  std::vector<FileChange> files;
  std::vector<ConfigChange> config;
  std::vector<TensorChange> tensors;

  /// False where Git LFS pointers stand in the way, and the hashes do not show that the content is the same.
  bool config_compared = true;
  bool tensors_compared = true;

  std::vector<std::string> notes;  ///< Sentences on how the two were compared, safe for a terminal.

  /// The tensors and the config are known to be the same, apart from noise. The files may differ.
  bool identical() const;
};

/// Compares two SOURCEs. `selection.step` applies to each that is a training run, and `selection.master_weights` to
/// each that has ZeRO shards; either is an error if it applies to neither.
ModelDiff diff_models(const std::string& a, const std::string& b, const SourceOptions& selection, std::size_t threads);

Json diff_json(const ModelDiff& diff);

/// For people, so long lists are cut short.
std::string tabulate(const ModelDiff& diff);

}  // namespace slipway
