#pragma once

#include <optional>
#include <string>
#include <vector>

#include "measure/change.h"
#include "measure/tensor_comparison.h"
#include "tensor/checkpoint.h"

namespace slipway {

struct TensorChange {
  struct Side {
    DType dtype;
    Shape shape;
  };

  std::string name;
  Change status = Change::changed;  ///< Of several differences: the shape, or else the dtype.
  std::optional<Side> a;
  std::optional<Side> b;
  std::optional<TensorComparison> values;  ///< Of B against A, where the shapes agree.
};

struct WeightsComparison {
  std::size_t same = 0;
  std::vector<TensorChange> changes;  ///< In A's order and then B's.
  std::vector<std::string> notes;     ///< What was stored differently and is no difference.
};

/// Pairs tensors by name and compares them by value. As when transformers loads them, a tied copy need not be stored,
/// and a known architecture's prefix, such as "transformer.", is optional.
WeightsComparison compare_weights(const Checkpoint& a, const Checkpoint& b, ThreadPool& pool);

}  // namespace slipway
