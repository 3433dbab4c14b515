#pragma once

#include <map>
#include <memory>
#include <string>

#include "formats/file_plan.h"
#include "model/model.h"

namespace slipway {

class ErrorMeter;

struct OnnxOptions {
  DType io_type = DType::f32;    ///< f32 or f16: of caches and logits, and of all that is not quantized.
  std::size_t bits = 0;          ///< Of quantized matrices: 4 or 8. With 0, none is quantized.
  bool int8_activations = true;  ///< Lets MatMulNBits round its input too, which its fast CPU kernels need.
  bool allow_nonfinite = false;  ///< Otherwise writing the plan throws bad_input at NaN and infinity.
};

/// Where a weight or bias goes in the graph.
struct OnnxPlacement {
  std::string name;
  DType dtype;  ///< u8 for codes.
  std::string reason;
  std::shared_ptr<const ErrorMeter> error;  ///< Null unless it is quantized.
};

struct OnnxPlan {
  PlannedFile graph;
  PlannedFile data;
  std::map<Slot, OnnxPlacement> placements;
  double bits_per_weight = 0;  ///< Over the model's own parameters, so without the rotary caches.
};

/// Lays out `model` as a decoder with the ports of ports.h. Errors start with `origin`. Throws bad_input if the graph
/// cannot express the model.
OnnxPlan plan_onnx(const std::string& origin, const Model& model, const OnnxOptions& options);

}  // namespace slipway
