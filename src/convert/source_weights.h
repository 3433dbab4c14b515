#pragma once

#include <optional>
#include <string>
#include <vector>

#include "store/source_folder.h"
#include "tensor/checkpoint.h"

namespace slipway {

/// One set of weights among the files of a folder.
struct StoredWeights {
  SharedFolder folder;
  std::string file;  ///< A weights file or an index. Empty if `folder` is one that DeepSpeed saved into.

  bool is_zero() const { return file.empty(); }
  bool is_adapter() const;
  bool is_onnx() const;
  /// Reads the file's first bytes if its name does not say.
  bool is_gguf() const;
  /// All that read_weights opens.
  std::vector<std::string> files() const;
};

/// Whether a run's folder holds a model of its own, whole or not. Training scripts leave pickles of all sorts there, so
/// only those of the usual names count. An ONNX export does not, since it cannot be a source.
bool holds_weights(const SourceFolder& folder);

/// The folder if DeepSpeed saved into it, else the one that its `latest` file names, else its only global_step* folder,
/// else null. Throws bad_input if `latest` leads nowhere, or if there are several and no `latest`.
SharedFolder find_zero_folder(const SharedFolder& folder);

/// Weights of a usual name win over ZeRO shards, and those over any other file, unless `master_weights` asks for the
/// shards. Throws bad_input if there are none.
StoredWeights find_weights(const SourcePlace& place, bool master_weights);

/// Throws not_found, naming those of the weights' files that are missing. Like the next, it throws bad_input for an
/// ONNX export, which cannot be a source.
void require_files(const StoredWeights& weights);

/// Reads headers only, and fetches nothing but an index. Only a GGUF file gives a config and side files.
Checkpoint read_weights(const StoredWeights& weights);

/// Throws bad_input at the empty tensors that ZeRO-3 saves in place of weights unless it is told to gather them.
void refuse_placeholders(const Checkpoint& checkpoint, const StoredWeights& weights);

}  // namespace slipway
