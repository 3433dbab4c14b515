#pragma once

#include <memory>
#include <span>

#include "engine/layer_weights.h"

namespace slipway {

/// Where the forward pass gets its weights. A reference is valid until the next call of layer() or head_from().
class Weights {
 public:
  virtual ~Weights() = default;

  /// One row of the token, position or segment embedding. Safe to call from many threads.
  virtual void look_up(Role table, std::size_t row, std::span<float> out) const = 0;

  virtual const LayerWeights& layer(std::size_t index) = 0;
  virtual const NormWeights& output_norm() const = 0;

  /// The output head's rows from `first_token` on: all of them, or as many as are held at a time.
  virtual const Linear& head_from(std::size_t first_token) = 0;
};

/// Reads all weights into memory as they are stored. The model's files are not used afterwards.
std::unique_ptr<Weights> resident_weights(const Model& model, ThreadPool& pool);

/// Reads each layer again whenever it is needed, and holds one at a time.
std::unique_ptr<Weights> streamed_weights(Model model, Precision precision, ThreadPool& pool);

}  // namespace slipway
