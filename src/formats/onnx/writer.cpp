#include "formats/onnx/writer.h"

#include <utility>

#include "base/error_context.h"
#include "formats/onnx/decoder.h"
#include "formats/onnx/weights.h"

namespace slipway {

OnnxPlan plan_onnx(const std::string& origin, const Model& model, const OnnxOptions& options) {
  OnnxPlan plan{.graph = {"model.onnx"}, .data = {"model.onnx.data"}};
  OnnxGraph graph;
  OnnxWeights weights{model, options, graph, plan};
  within(origin, [&] { add_decoder(model, options, weights, graph); });
  for (PlacedTensor& placed : plan.data.content.tensors) placed.label = origin;
  plan.graph.content.put_header_first(graph.encode(plan.data.name));
  plan.bits_per_weight = weights.bits_per_weight();
  return plan;
}

}  // namespace slipway
