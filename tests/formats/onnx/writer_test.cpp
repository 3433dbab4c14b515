#include "formats/onnx/writer.h"

#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include <map>
#include <stdexcept>

#include "formats/onnx/graph_summary.h"
#include "model/architecture.h"
#include "model/config.h"

namespace slipway {
namespace {

/// Qwen2.5-0.5B, with tensors that must not be read.
Model unreadable_qwen(std::size_t layers) {
  const ModelSpec spec = read_config({{"model_type", "qwen2"},
                                      {"hidden_size", 896},
                                      {"intermediate_size", 4864},
                                      {"num_hidden_layers", layers},
                                      {"num_attention_heads", 14},
                                      {"num_key_value_heads", 2},
                                      {"vocab_size", 151936},
                                      {"max_position_embeddings", 32768},
                                      {"tie_word_embeddings", true}});
  const Naming& naming = architecture_named(spec.architecture).naming;
  const auto refuse = [](const Rect&, std::span<std::byte>) { throw std::logic_error{"planning read a value"}; };
  std::vector<NamedTensor> tensors;
  for (const ExpectedTensor& expected : expected_tensors(spec, naming)) {
    tensors.push_back({expected.name, Tensor{DType::bf16, slot_shape(spec, expected.slots.front()), refuse}});
  }
  return bind_tensors(spec, naming, tensors);
}

std::vector<OnnxStoredTensor> external_tensors_of(const OnnxPlan& plan) {
  auto tensors = summarize_onnx_graph(*bytes_in_memory(plan.graph.name, plan.graph.content.header)).tensors;
  std::erase_if(tensors, [&](const OnnxStoredTensor& tensor) { return tensor.file != plan.data.name; });
  return tensors;
}

TEST(OnnxWriter, LaysOutHalfABillionParametersIn196Tensors) {
  const OnnxPlan plan = plan_onnx("qwen", unreadable_qwen(24), {.io_type = DType::f16});
  std::map<Shape, int> counts;
  for (const OnnxStoredTensor& tensor : external_tensors_of(plan)) {
    ++counts[tensor.shape];
    EXPECT_EQ(tensor.type, "f16") << tensor.name;
  }
  const std::map<Shape, int> expected{{{896}, 49},       {{1152}, 24},      {{896, 1152}, 24}, {{896, 896}, 24},
                                      {{896, 4864}, 48}, {{4864, 896}, 24}, {{32768, 32}, 2},  {{151936, 896}, 1}};
  EXPECT_EQ(counts, expected);
  EXPECT_EQ(plan.data.content.tensors.size(), 196);
}

TEST(OnnxWriter, AlignsTensorsAndDeclaresTheirOffsetsBeyond4Gigabytes) {
  const OnnxPlan plan = plan_onnx("qwen", unreadable_qwen(80), {.io_type = DType::f32});
  const std::vector<OnnxStoredTensor> declared = external_tensors_of(plan);
  ASSERT_EQ(declared.size(), plan.data.content.tensors.size());
  std::uint64_t end = 0;
  for (std::size_t i = 0; i < declared.size(); ++i) {
    const PlacedTensor& placed = plan.data.content.tensors[i];
    EXPECT_EQ(declared[i].offset, placed.offset);
    EXPECT_EQ(declared[i].bytes, placed.tensor.bytes());
    EXPECT_EQ(placed.offset % (declared[i].shape.size() == 2 ? 65536 : 64), 0) << declared[i].name;
    EXPECT_GE(placed.offset, end);
    end = placed.offset + declared[i].bytes;
  }
  EXPECT_EQ(plan.data.content.size, end);
  EXPECT_GT(end, 5'000'000'000);
  EXPECT_LT(plan.graph.content.size, 1'000'000);
}

}  // namespace
}  // namespace slipway
