#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "tensor/checkpoint.h"

namespace slipway {

/// Values that are stored as level[code] * scale * factor + offset. The sizes must fit one another.
struct ScaledCodes {
  Shape shape;
  Tensor codes;                                ///< Only its bytes count, whatever its dtype and shape say.
  std::size_t codes_per_byte = 1;              ///< Of two, the first is in the high half.
  std::function<std::vector<float>()> levels;  ///< One for each code.
  Tensor scales;
  /// A scale serves a block of so many rows and columns or, if `block_rows` is 0, so many consecutive values.
  std::size_t block_rows = 0;
  std::size_t block_columns = 0;
  float factor = 1;
  float offset = 0;
};

/// A lazy f32 tensor.
Tensor decode_scaled(ScaledCodes stored);

/// A lazy f32 tensor with `share` of each value's scale, plus `least`.
Tensor share_of_scales(ScaledCodes stored, float share, float least = 0);

/// A linear module's weight that a checkpoint holds as codes and scales.
struct QuantizedWeight {
  std::string name;                     ///< Of the codes, which is also the weight's.
  std::vector<std::string> companions;  ///< The tensors that say what the codes mean.
  Tensor values;                        ///< In f32, as [outputs, inputs].
  /// Quantizing moved a value x by at most its entry here, plus `relative_tolerance` * |x|.
  Tensor tolerance;
  float relative_tolerance = 0;
};

/// How a checkpoint is quantized. It is not, in any way that a reader knows, if `scheme` is empty.
struct Quantization {
  std::string scheme;  ///< "bnb-int8", "bnb-nf4", "bnb-fp4" or "fp8"
  std::size_t bits = 0;
  std::vector<QuantizedWeight> weights;
  std::vector<std::string> activation_scales;  ///< Tensors that only a quantized forward pass uses.
};

/// Finds a checkpoint's tensors by name, and must not outlive it.
class TensorIndex {
 public:
  explicit TensorIndex(const Checkpoint& checkpoint);

  /// Null if there is none.
  const Tensor* find(std::string_view name) const;

 private:
  std::map<std::string_view, const Tensor*> tensors_;
};

}  // namespace slipway
