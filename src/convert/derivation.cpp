#include "convert/derivation.h"

#include <algorithm>
#include <utility>

#include "tensor/transforms.h"
#include "tensor/weight_types.h"

namespace slipway {

Tensor computed_tensor(Shape shape, std::function<void(const Rect&, std::span<float>)> fill) {
  return {DType::f32, std::move(shape), [fill = std::move(fill)](const Rect& rect, std::span<std::byte> out) {
            fill(rect, {reinterpret_cast<float*>(out.data()), rect.values()});
          }};
}

Tensor rounded_like(Tensor computed, const Tensor& original) {
  const DType dtype = original.dtype();
  return rounded(std::move(computed), holds_weights(dtype) && info(dtype).encode != nullptr ? dtype : DType::f32);
}

void add_provenance(Checkpoint& result, std::span<const ConsumedTensor> consumed,
                    std::span<const std::string> inert_globals, std::span<const std::filesystem::path> inputs) {
  result.consumed.insert(result.consumed.end(), consumed.begin(), consumed.end());
  result.inputs.insert(result.inputs.end(), inputs.begin(), inputs.end());
  for (const std::string& name : inert_globals) {
    if (!std::ranges::contains(result.inert_globals, name)) result.inert_globals.push_back(name);
  }
}

}  // namespace slipway
