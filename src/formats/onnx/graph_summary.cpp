#include "formats/onnx/graph_summary.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/wire_format_lite.h>
#include <onnx/onnx_pb.h>

#include <algorithm>
#include <charconv>
#include <climits>
#include <map>

#include "base/arithmetic.h"
#include "base/error_context.h"
#include "formats/shard_index.h"

namespace slipway {
namespace {

namespace wire = google::protobuf::io;

struct OnnxElementType {
  std::string_view name;
  std::size_t bits;
  bool holds_weights;
};

/// By their numbers in TensorProto::DataType.
constexpr OnnxElementType onnx_element_types[] = {
    {"undefined", 0, false},  {"f32", 32, true},  {"u8", 8, true},      {"i8", 8, true},          {"u16", 16, false},
    {"i16", 16, false},       {"i32", 32, false}, {"i64", 64, false},   {"string", 0, false},     {"bool", 8, false},
    {"f16", 16, true},        {"f64", 64, true},  {"u32", 32, false},   {"u64", 64, false},       {"c64", 64, false},
    {"c128", 128, false},     {"bf16", 16, true}, {"f8_e4m3", 8, true}, {"f8_e4m3fnuz", 8, true}, {"f8_e5m2", 8, true},
    {"f8_e5m2fnuz", 8, true}, {"u4", 4, true},    {"i4", 4, true},      {"f4_e2m1", 4, true},     {"f8_e8m0", 8, false},
    {"u2", 2, true},          {"i2", 2, true}};

void require_protobuf(bool is_valid) {
  if (!is_valid) throw Error{Kind::bad_input, "is not an ONNX model, or is damaged or cut short; export it again"};
}

/// Skips without reading.
class SkippingStream final : public wire::CopyingInputStream {
 public:
  explicit SkippingStream(const ByteSource& file) : file_{file} {}

  int Read(void* buffer, int size) override {
    const std::uint64_t start = position_;
    const int count = Skip(size);
    if (count > 0) file_.read_at(start, {static_cast<std::byte*>(buffer), static_cast<std::size_t>(count)});
    return count;
  }

  int Skip(int count) override {
    const std::uint64_t skipped = std::min<std::uint64_t>(count, file_.size() - position_);
    position_ += skipped;
    return static_cast<int>(skipped);
  }

 private:
  const ByteSource& file_;
  std::uint64_t position_ = 0;
};

/// Parses the next `length` bytes, but for one field, whose bytes `take(count)` must read or skip.
template <typename Message>
Message parse_all_but(wire::CodedInputStream& in, int length, int field, const auto& take) {
  using Format = google::protobuf::internal::WireFormatLite;
  const auto outer = in.PushLimit(length);
  std::string rest;
  {
    wire::StringOutputStream sink{&rest};
    wire::CodedOutputStream out{&sink};
    while (in.BytesUntilLimit() > 0) {
      const std::uint32_t tag = in.ReadTag();
      if (tag != Format::MakeTag(field, Format::WIRETYPE_LENGTH_DELIMITED)) {
        require_protobuf(Format::SkipField(&in, tag, &out));
        continue;
      }
      int count = 0;
      require_protobuf(in.ReadVarintSizeAsInt(&count) && count <= in.BytesUntilLimit());
      take(count);
    }
  }
  in.PopLimit(outer);
  Message message;
  require_protobuf(message.ParseFromString(rest));
  return message;
}

struct ExternalPlace {
  std::string file;
  std::uint64_t offset = 0;
};

std::optional<ExternalPlace> external_place(const onnx::TensorProto& tensor) {
  if (tensor.data_location() != onnx::TensorProto::EXTERNAL) return std::nullopt;
  ExternalPlace place;
  for (const auto& entry : tensor.external_data()) {
    const std::string_view text = entry.value();
    if (entry.key() == "location") place.file = text.substr(text.starts_with("./") ? 2 : 0);
    if (entry.key() != "offset") continue;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), place.offset);
    require_protobuf(error == std::errc{} && end == text.end());
  }
  if (!is_contained_path(place.file)) {
    throw Error{Kind::bad_input, "keeps tensor {:?} in {:?}, which is not a file inside its folder", tensor.name(),
                place.file};
  }
  return place;
}

void collect_data_files(const google::protobuf::Message& message, std::set<std::string>& files) {
  if (const auto* tensor = dynamic_cast<const onnx::TensorProto*>(&message)) {
    if (const auto place = external_place(*tensor)) files.insert(place->file);
    return;
  }
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const auto* field : fields) {
    if (field->message_type() == nullptr) continue;
    if (!field->is_repeated()) collect_data_files(reflection.GetMessage(message, field), files);
    for (int i = 0; field->is_repeated() && i < reflection.FieldSize(message, field); ++i) {
      collect_data_files(reflection.GetRepeatedMessage(message, field, i), files);
    }
  }
}

OnnxStoredTensor read_initializer(wire::CodedInputStream& in, int length) {
  OnnxStoredTensor stored;
  std::uint64_t raw_bytes = 0;
  const auto tensor =
      parse_all_but<onnx::TensorProto>(in, length, onnx::TensorProto::kRawDataFieldNumber, [&](int count) {
        stored.offset = in.CurrentPosition();
        raw_bytes = count;
        require_protobuf(in.Skip(count));
      });
  if (tensor.data_type() < 0 || tensor.data_type() >= std::ssize(onnx_element_types)) {
    throw Error{Kind::bad_input, "tensor {:?} has the unknown type {}", tensor.name(), tensor.data_type()};
  }
  require_protobuf(std::ranges::all_of(tensor.dims(), [](std::int64_t size) { return size >= 0; }));
  const OnnxElementType& type = onnx_element_types[tensor.data_type()];
  stored.name = tensor.name();
  stored.type = type.name;
  stored.shape.assign(tensor.dims().begin(), tensor.dims().end());
  stored.bytes = divide_up(checked_bytes(DType::u8, {checked_bytes(DType::u8, stored.shape), type.bits}), 8);
  if (auto place = external_place(tensor)) {
    stored.file = std::move(place->file);
    stored.offset = place->offset;
  } else if (stored.offset) {
    require_protobuf(raw_bytes == stored.bytes);
  }
  return stored;
}

/// What the quantized operators say of the initializers that they read, by name.
struct PackedWeights {
  std::map<std::string, std::size_t> bits;
  std::map<std::string, std::uint64_t> counts;  ///< Where the shape includes padding.
  std::set<std::string> scales;                 ///< And zero points.
};

PackedWeights find_packed_weights(const onnx::GraphProto& graph) {
  PackedWeights packed;
  std::map<std::string, std::string> reshaped;
  for (const onnx::NodeProto& node : graph.node()) {
    const auto input = [&](int index) {
      const auto found = reshaped.find(node.input(index));
      return found == reshaped.end() ? node.input(index) : found->second;
    };
    const auto attribute = [&](std::string_view name, std::int64_t if_absent) -> std::size_t {
      const auto found = std::ranges::find(node.attribute(), name, &onnx::AttributeProto::name);
      return std::max<std::int64_t>(found == node.attribute().end() ? if_absent : found->i(), 1);
    };
    if (node.input_size() < 2 || node.output_size() < 1) continue;
    if (node.op_type() == "Reshape") reshaped[node.output(0)] = input(0);
    const bool multiplies = node.op_type() == "MatMulNBits";
    if (!multiplies && node.op_type() != "GatherBlockQuantized") continue;
    packed.bits[input(multiplies ? 1 : 0)] = attribute("bits", 4);
    if (multiplies) packed.counts[input(1)] = attribute("K", 1) * attribute("N", 1);
    for (int i = 2; i < std::min(node.input_size(), 5); ++i) packed.scales.insert(input(i));
  }
  return packed;
}

void count_parameters(OnnxGraphSummary& summary, const PackedWeights& packed) {
  for (const OnnxStoredTensor& tensor : summary.tensors) {
    const OnnxElementType& type = *std::ranges::find(onnx_element_types, tensor.type, &OnnxElementType::name);
    const bool is_table = tensor.name.contains("cos_cache") || tensor.name.contains("sin_cache");
    if (!type.holds_weights || is_table || packed.scales.contains(tensor.name)) continue;
    const std::size_t bits = packed.bits.contains(tensor.name) ? packed.bits.at(tensor.name) : type.bits;
    const std::uint64_t count =
        packed.counts.contains(tensor.name) ? packed.counts.at(tensor.name) : tensor.bytes * 8 / bits;
    if (count < 2) continue;
    summary.parameters += count;
    summary.weight_bits = std::min(summary.weight_bits, bits);
  }
}

OnnxGraphSummary read_graph_summary(const ByteSource& file) {
  require_protobuf(file.size() < INT_MAX);
  SkippingStream stream{file};
  wire::CopyingInputStreamAdaptor buffered{&stream, 1 << 18};
  wire::CodedInputStream in{&buffered};

  OnnxGraphSummary summary;
  std::optional<onnx::GraphProto> graph;
  const auto take_initializer = [&](int length) { summary.tensors.push_back(read_initializer(in, length)); };
  const auto take_graph = [&](int length) {
    require_protobuf(!graph);
    graph = parse_all_but<onnx::GraphProto>(in, length, onnx::GraphProto::kInitializerFieldNumber, take_initializer);
  };
  const auto model = parse_all_but<onnx::ModelProto>(in, static_cast<int>(file.size()),
                                                     onnx::ModelProto::kGraphFieldNumber, take_graph);
  require_protobuf(graph && model.has_ir_version());

  collect_data_files(model, summary.data_files);
  collect_data_files(*graph, summary.data_files);
  for (const OnnxStoredTensor& tensor : summary.tensors) {
    if (!tensor.file.empty()) summary.data_files.insert(tensor.file);
  }
  for (const auto* ports : {&graph->input(), &graph->output()}) {
    for (const onnx::ValueInfoProto& port : *ports) {
      std::vector<std::int64_t>& shape = summary.ports[port.name()];
      for (const auto& size : port.type().tensor_type().shape().dim()) shape.push_back(size.dim_value());
    }
  }
  count_parameters(summary, find_packed_weights(*graph));
  return summary;
}

}  // namespace

OnnxGraphSummary summarize_onnx_graph(const ByteSource& file) {
  return within(file.name(), [&] { return read_graph_summary(file); });
}

}  // namespace slipway
