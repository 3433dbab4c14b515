#include "formats/onnx/decoder.h"

#include <utility>

#include "base/error_context.h"
#include "formats/onnx/attention.h"
#include "formats/onnx/modules.h"
#include "formats/onnx/ports.h"

namespace slipway {
namespace {

class OnnxDecoder {
 public:
  OnnxDecoder(const Model& model, const OnnxOptions& options, OnnxWeights& weights, OnnxGraph& graph)
      : spec_{model.spec},
        io_type_{options.io_type},
        // The gains of post norms are large enough to take the residual beyond f16's range.
        residual_type_{spec_.post_norms ? DType::f32 : io_type_},
        graph_{graph},
        modules_{model, options, weights, graph},
        attention_{spec_, io_type_, modules_, weights, graph} {}

  void add() {
    graph_.inputs = {{onnx_ports::tokens, DType::i64, {"batch_size", "sequence_length"}},
                     {onnx_ports::mask, DType::i64, {"batch_size", "total_sequence_length"}}};
    graph_.outputs = {{onnx_ports::logits, io_type_, {"batch_size", "sequence_length", spec_.vocabulary_size}}};
    embed();
    for (std::size_t layer = 0; layer < spec_.layers; ++layer)
      add_layer({fmt::format("/model/layers.{}", layer), layer});
    const std::string logits = modules_.head(normalize({"/model/norm"}, Role::output_norm));
    if (spec_.logit_softcap != 0) add_softcap(logits);
    graph_.name_output(0, onnx_ports::logits);
  }

 private:
  void embed() {
    const OnnxScope scope{"/model/embed_tokens"};
    residual_ = to_residual(scope, modules_.token_embedding(onnx_ports::tokens));
    if (spec_.embedding_scale != 1) {
      const auto scale = [&] { return graph_.number(spec_.embedding_scale, residual_type_); };
      residual_ = graph_.add(scope.path, "Mul", {residual_, within("the embedding's scale", scale)});
    }
    if (spec_.positions == Positions::learned) {
      update_ = to_residual(scope, modules_.position_embedding(attention_.positions()));
    }
  }

  void add_layer(const OnnxScope& scope) {
    std::string input = normalize(scope / "input_layernorm", Role::attention_norm);
    const std::string attended = attention_.add(scope / "attn", input);
    join(scope / "attn/post_norm", Role::post_attention_norm, attended);
    if (!spec_.parallel_mlp) input = normalize(scope / "post_attention_layernorm", Role::mlp_norm);
    join(scope / "mlp/post_norm", Role::post_mlp_norm, add_mlp(scope / "mlp", input));
  }

  std::string add_mlp(const OnnxScope& scope, const std::string& input) {
    const std::string gate = spec_.gated_mlp ? modules_.linear(scope / "gate_proj", {Role::mlp_gate}, input) : "";
    const std::string up = modules_.linear(scope / "up_proj", {Role::mlp_up}, input);
    std::string expanded = activate(scope / "act_fn", spec_.gated_mlp ? gate : up);
    if (spec_.gated_mlp) expanded = graph_.add(scope.path, "Mul", {expanded, up});
    return modules_.linear(scope / "down_proj", {Role::mlp_down}, expanded);
  }

  std::string activate(const OnnxScope& scope, const std::string& input) {
    switch (spec_.activation) {
      case Activation::silu:
        return graph_.add(scope.path, "Mul", {input, graph_.add(scope.path, "Sigmoid", {input})});
      case Activation::gelu:
        return graph_.add(scope.path, "Gelu", {input});
      case Activation::gelu_tanh:
        return graph_.add(scope.path, "Gelu", {input}, {{"approximate", "tanh"}});
    }
    std::unreachable();
  }

  void add_softcap(const std::string& logits) {
    const char* scope = "/lm_head/softcap";
    const auto number = [&] { return graph_.number(spec_.logit_softcap, io_type_); };
    const std::string cap = within("final_logit_softcapping", number);
    graph_.add(scope, "Mul", {graph_.add(scope, "Tanh", {graph_.add(scope, "Div", {logits, cap})}), cap});
  }

  /// Makes `output` part of the update, after its post norm if the model has those.
  void join(const OnnxScope& scope, Role post_norm, const std::string& output) {
    std::string term = to_residual(scope, output);
    if (spec_.post_norms) term = modules_.norm(scope, post_norm, residual_type_, term);
    update_ = update_.empty() ? term : graph_.add(fmt::format("/model/layers.{}", scope.layer), "Add", {update_, term});
  }

  /// Adds the update to the residual, and returns the normalized sum in the I/O type.
  std::string normalize(const OnnxScope& scope, Role role) {
    const std::string normal = modules_.norm(scope, role, residual_type_, residual_, update_);
    if (!update_.empty() && role != Role::output_norm) residual_ = graph_.add_output(3);
    update_.clear();
    return modules_.converted(scope, normal, residual_type_, io_type_);
  }

  std::string to_residual(const OnnxScope& scope, const std::string& input) {
    return modules_.converted(scope, input, io_type_, residual_type_);
  }

  const ModelSpec& spec_;
  DType io_type_;
  DType residual_type_;
  OnnxGraph& graph_;
  OnnxModules modules_;
  OnnxAttention attention_;
  std::string residual_;
  std::string update_;  ///< What the next norm is to add to the residual, if anything.
};

}  // namespace

void add_decoder(const Model& model, const OnnxOptions& options, OnnxWeights& weights, OnnxGraph& graph) {
  OnnxDecoder{model, options, weights, graph}.add();
}

}  // namespace slipway
