#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "formats/zero/partitions.h"

/// What one of DeepSpeed's files says. Floating-point tensors come as f32. Errors are bad_input and name the file.
namespace slipway {

struct ModelStates {
  /// The module's state dict: the whole model in its training dtype, except that stage 3 leaves parameters empty.
  Checkpoint module;
  /// The trained parameters of each optimizer group, in the order of their data. Empty in stage 0.
  std::vector<std::vector<ParameterShape>> groups;
  std::vector<ParameterShape> frozen;
  std::vector<Tensor> frozen_values;  ///< One for each of `frozen`: whole, or in stage 3 this rank's piece.
  std::set<std::string> buffer_names;
  std::map<std::string, std::string> owners;  ///< From an alias to the parameter that it is tied to.
  int configured_stage = 0;
  std::size_t data_parallel_ranks = 1;
  std::int64_t step = 0;
};

struct OptimizerStates {
  int stage = 0;
  std::size_t ranks = 0;
  std::optional<double> step;   ///< How many updates the inner optimizer has made, if it says.
  std::vector<Tensor> masters;  ///< This rank's vectors.
  std::uint64_t master_bytes = 0;
  std::vector<std::string> unread;  ///< The paths of its other tensors.
  std::vector<std::string> inert_globals;
};

ModelStates read_model_states(const SharedBytes& file, std::size_t rank);
OptimizerStates read_optimizer_states(const SharedBytes& file, std::size_t rank);

}  // namespace slipway
