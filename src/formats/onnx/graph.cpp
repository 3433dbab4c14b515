#include "formats/onnx/graph.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "base/format.h"
#include "tensor/transforms.h"

namespace slipway {

std::string OnnxGraph::add(std::string_view scope, std::string operation, Names node_inputs, Attributes attributes) {
  const std::string stem = fmt::format("{}/{}", scope, operation.substr(operation.rfind('.') + 1));
  std::string name = stem;
  for (int repeat = 1; !node_names_.insert(name).second; ++repeat) name = fmt::format("{}_{}", stem, repeat);
  nodes_.push_back({std::move(name), std::move(operation), std::move(node_inputs), {}, std::move(attributes)});
  return add_output(0);
}

std::string OnnxGraph::add_output(std::size_t index) {
  std::string name = fmt::format("{}/output_{}", nodes_.back().name, index);
  name_output(index, name);
  return name;
}

void OnnxGraph::name_output(std::size_t index, std::string name) {
  Names& names = nodes_.back().outputs;
  names.resize(std::max(names.size(), index + 1));
  names[index] = std::move(name);
}

std::string OnnxGraph::integer(std::int64_t value) {
  return constant(fmt::to_string(value), {DType::i64, {}, {reinterpret_cast<const char*>(&value), sizeof value}});
}

std::string OnnxGraph::integers(const std::vector<std::int64_t>& values) {
  std::string bytes{reinterpret_cast<const char*>(values.data()), std::span{values}.size_bytes()};
  return constant(fmt::to_string(values), {DType::i64, {values.size()}, std::move(bytes)});
}

std::string OnnxGraph::number(float value, DType dtype) {
  const Tensor stored = cast(tensor_from_values({&value, 1}, {}), dtype);
  std::string bytes(stored.bytes(), '\0');
  stored.read(stored.whole(), std::as_writable_bytes(std::span{bytes}));
  return constant(fmt::to_string(value), {dtype, {}, std::move(bytes)});
}

std::string OnnxGraph::constant(std::string_view text, Constant value) {
  std::string name = fmt::format("/model/constants/{}/{}", value.dtype, text);
  constants_.emplace(name, std::move(value));
  return name;
}

}  // namespace slipway
