#include "base/error.h"
#include "convert/plan_weights.h"

namespace slipway {

WeightsPlan plan_as_onnx(const Checkpoint& /*source*/, const Target& target) {
  throw Error{Kind::bad_input, "the target {} is not supported", target_name(target)};
}

}  // namespace slipway
