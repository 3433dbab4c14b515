#include "formats/onnx/importance.h"

#include <algorithm>
#include <cmath>

#include "kernels/codecs.h"

namespace slipway {

std::vector<float> input_importance(const Model& model, Role matrix, std::size_t layer) {
  if (matrix == Role::attention_output || matrix == Role::mlp_down) return {};
  Role norm = Role::attention_norm;
  if (matrix == Role::token_embedding || matrix == Role::output_head) norm = Role::output_norm;
  if ((matrix == Role::mlp_gate || matrix == Role::mlp_up) && !model.spec.parallel_mlp) norm = Role::mlp_norm;

  const auto& [gain, bias] = model.at(norm, layer);
  std::vector<float> squares = gain.to_f32();
  const std::vector<float> shifts = bias ? bias->to_f32() : std::vector<float>(squares.size());
  for (std::size_t i = 0; i < squares.size(); ++i) squares[i] = squares[i] * squares[i] + shifts[i] * shifts[i];
  const float largest = kernels::max_magnitude(squares);
  if (!std::isnormal(largest)) return {};
  constexpr float least_importance = 1e-6F;
  for (float& square : squares) square = std::max(square / largest, least_importance);
  return squares;
}

}  // namespace slipway
