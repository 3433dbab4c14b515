#pragma once

#include <string>
#include <vector>

#include "convert/source_weights.h"
#include "measure/file_comparison.h"

namespace slipway {

/// One of the two models of a diff. Making one reads no weights, and downloads none.
class DiffSide {
 public:
  DiffSide(SourcePlace place, bool master_weights);

  /// All of a folder's files, or a named weights file with its shards and side files.
  const FileListing& files() const { return files_; }
  /// The paths among them that hold the tensors.
  const std::vector<std::string>& weights_paths() const { return weights_paths_; }
  const StoredWeights& weights() const { return weights_; }
  bool is_adapter() const { return weights_.is_adapter(); }
  bool is_gguf() const { return weights_.is_gguf(); }
  bool is_local() const { return place_.folder->is_local(); }

  /// Two files that the user named are compared with each other, whatever they are called.
  void match_name_with(const DiffSide& other);

  /// Those of the weights that are only Git LFS pointers.
  std::vector<std::string> pointers() const;

  /// "config.json", or an adapter's own.
  std::string config_name() const;
  bool has_config_pointer() const { return is_pointer(config_name()); }
  /// The config from that file. Null if there is none.
  std::shared_ptr<const Json> read_config_file() const;

  /// The tensors as they are stored, with the config unless that is a pointer. No other side file is needed.
  Checkpoint open_stored() const;
  /// As any command opens it, so an adapter is merged into its base.
  Checkpoint open_whole() const;

 private:
  bool is_pointer(std::string_view path) const;
  std::vector<std::string> weights_names() const;

  SourcePlace place_;
  StoredWeights weights_;
  FileListing files_;
  std::vector<std::string> weights_paths_;
};

}  // namespace slipway
