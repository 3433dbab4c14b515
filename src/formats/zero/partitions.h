#pragma once

#include <string>
#include <vector>

#include "tensor/checkpoint.h"

/// How ZeRO spreads parameters over ranks, undone. A rank's share of anything is a vector. Errors are bad_input.
namespace slipway {

struct ParameterShape {
  std::string name;
  Shape shape;

  bool operator==(const ParameterShape&) const = default;
};

/// Stages 1 and 2: the parameters of a group lie end to end, and each rank has one slice of the whole.
std::vector<NamedTensor> join_group(const std::vector<ParameterShape>& parameters, std::vector<Tensor> slices);

/// Stage 3: each rank has an equal piece of every parameter, padded if need be, with its pieces end to end.
std::vector<NamedTensor> join_pieces(const std::vector<ParameterShape>& parameters, std::vector<Tensor> ranks);

}  // namespace slipway
