#include <onnx/onnx_pb.h>

#include <map>
#include <string>

#include "formats/onnx/graph.h"

namespace slipway {
namespace {

// The versions that onnxruntime-genai's builder writes.
constexpr int written_ir_version = 10;
constexpr int written_opset = 21;
constexpr std::string_view runtime_domain = "com.microsoft";

onnx::TensorProto::DataType proto_type(DType dtype) {
  static const std::map<DType, onnx::TensorProto::DataType> types{{DType::f32, onnx::TensorProto::FLOAT},
                                                                  {DType::f16, onnx::TensorProto::FLOAT16},
                                                                  {DType::i64, onnx::TensorProto::INT64},
                                                                  {DType::i32, onnx::TensorProto::INT32},
                                                                  {DType::u8, onnx::TensorProto::UINT8}};
  return types.at(dtype);
}

struct AttributeEncoder {
  onnx::AttributeProto& out;

  void operator()(std::int64_t value) const {
    out.set_type(onnx::AttributeProto::INT);
    out.set_i(value);
  }
  void operator()(std::size_t value) const { (*this)(static_cast<std::int64_t>(value)); }
  void operator()(DType value) const { (*this)(std::int64_t{proto_type(value)}); }
  void operator()(float value) const {
    out.set_type(onnx::AttributeProto::FLOAT);
    out.set_f(value);
  }
  void operator()(const std::string& value) const {
    out.set_type(onnx::AttributeProto::STRING);
    out.set_s(value);
  }
};

void encode_node(const OnnxGraph::Node& node, onnx::NodeProto& out) {
  const bool is_runtimes = node.operation.starts_with(runtime_domain);
  out.set_name(node.name);
  out.set_op_type(node.operation.substr(is_runtimes ? runtime_domain.size() + 1 : 0));
  if (is_runtimes) out.set_domain(runtime_domain);
  for (const std::string& name : node.inputs) out.add_input(name);
  for (const std::string& name : node.outputs) out.add_output(name);
  for (const auto& [name, value] : node.attributes) {
    onnx::AttributeProto& attribute = *out.add_attribute();
    attribute.set_name(name);
    std::visit(AttributeEncoder{attribute}, value);
  }
}

void encode_port(const OnnxGraph::Port& port, onnx::ValueInfoProto& out) {
  out.set_name(port.name);
  onnx::TypeProto::Tensor& type = *out.mutable_type()->mutable_tensor_type();
  type.set_elem_type(proto_type(port.dtype));
  for (const auto& size : port.shape) {
    onnx::TensorShapeProto::Dimension& dimension = *type.mutable_shape()->add_dim();
    if (const auto* fixed = std::get_if<std::size_t>(&size)) {
      dimension.set_dim_value(static_cast<std::int64_t>(*fixed));
    } else {
      dimension.set_dim_param(std::get<std::string>(size));
    }
  }
}

onnx::TensorProto& add_initializer(onnx::GraphProto& graph, const std::string& name, DType dtype, const Shape& shape) {
  onnx::TensorProto& tensor = *graph.add_initializer();
  tensor.set_name(name);
  tensor.set_data_type(proto_type(dtype));
  for (const std::size_t size : shape) tensor.add_dims(static_cast<std::int64_t>(size));
  return tensor;
}

void encode_weight(const OnnxGraph::Weight& weight, const std::string& data_file, onnx::GraphProto& graph) {
  onnx::TensorProto& tensor = add_initializer(graph, weight.name, weight.dtype, weight.shape);
  tensor.set_data_location(onnx::TensorProto::EXTERNAL);
  const auto put = [&](const char* key, const std::string& value) {
    onnx::StringStringEntryProto& entry = *tensor.add_external_data();
    entry.set_key(key);
    entry.set_value(value);
  };
  put("location", data_file);
  put("offset", std::to_string(weight.offset));
  put("length", std::to_string(checked_bytes(weight.dtype, weight.shape)));
}

}  // namespace

std::string OnnxGraph::encode(const std::string& data_file) const {
  onnx::ModelProto model;
  model.set_ir_version(written_ir_version);
  model.set_producer_name("slipway");
  model.add_opset_import()->set_version(written_opset);
  onnx::OperatorSetIdProto& runtime_operators = *model.add_opset_import();
  runtime_operators.set_domain(runtime_domain);
  runtime_operators.set_version(1);

  onnx::GraphProto& graph = *model.mutable_graph();
  graph.set_name("main_graph");
  for (const Port& port : inputs) encode_port(port, *graph.add_input());
  for (const Port& port : outputs) encode_port(port, *graph.add_output());
  for (const Node& node : nodes_) encode_node(node, *graph.add_node());
  for (const Weight& weight : weights) encode_weight(weight, data_file, graph);
  for (const auto& [name, value] : constants_) {
    add_initializer(graph, name, value.dtype, value.shape).set_raw_data(value.bytes);
  }
  return model.SerializeAsString();
}

}  // namespace slipway
