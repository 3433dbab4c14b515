#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "tensor/tensor.h"

namespace slipway {

/// An ONNX graph as plain values, which keeps the protobuf headers out of the code that builds one. Values are known by
/// their names, and an empty name leaves an optional input or output out.
class OnnxGraph {
 public:
  using Names = std::vector<std::string>;
  using Attributes = std::map<std::string, std::variant<std::size_t, std::int64_t, float, std::string, DType>>;

  struct Node {
    std::string name;
    std::string operation;  ///< One of ONNX Runtime's own starts with "com.microsoft.".
    Names inputs;
    Names outputs;
    Attributes attributes;
  };

  struct Port {
    std::string name;
    DType dtype;
    std::vector<std::variant<std::size_t, std::string>> shape;  ///< Sizes, or names for those that vary.
  };

  /// Its bytes lie in the data file.
  struct Weight {
    std::string name;
    DType dtype;
    Shape shape;
    std::uint64_t offset = 0;
  };

  /// Appends a node with one output, and returns that. The node is named "scope/Operation".
  std::string add(std::string_view scope, std::string operation, Names inputs, Attributes attributes = {});

  /// Gives the last node one more output, and returns that. Any before `index` that it does not have are left out.
  std::string add_output(std::size_t index);
  void name_output(std::size_t index, std::string name);

  /// Constants, which are kept in the graph's own file.
  std::string integer(std::int64_t value);
  std::string integers(const std::vector<std::int64_t>& values);
  std::string number(float value, DType dtype);

  /// The content of an .onnx file whose weights are in `data_file` beside it.
  std::string encode(const std::string& data_file) const;

  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Weight> weights;

 private:
  struct Constant {
    DType dtype;
    Shape shape;
    std::string bytes;
  };

  std::string constant(std::string_view text, Constant value);

  std::vector<Node> nodes_;
  std::set<std::string> node_names_;
  std::map<std::string, Constant> constants_;
};

}  // namespace slipway
