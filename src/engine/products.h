#pragma once

#include <initializer_list>

#include "base/thread_pool.h"
#include "engine/layer_weights.h"
#include "kernels/matmul.h"

/// Matrix products cut into cache-sized tasks for a thread pool. What follows a product is done on each tile while it
/// is still in cache.
namespace slipway {

struct Product {
  const Linear& linear;
  kernels::Matrix out;
  bool accumulate = false;  ///< Add to `out`, as a residual connection does.
};

/// Products of the same input, in one parallel loop.
void multiply(const kernels::Operand& input, std::initializer_list<Product> products, ThreadPool& pool);

/// The first half of the layer's MLP, written straight into the operand of the second.
void expand(const kernels::Operand& input, const LayerWeights& layer, Activation activation, kernels::Operand& out,
            ThreadPool& pool);

}  // namespace slipway
