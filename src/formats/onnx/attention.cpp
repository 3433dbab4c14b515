#include "formats/onnx/attention.h"

#include <cmath>

#include "base/error.h"
#include "formats/onnx/ports.h"
#include "formats/onnx/rotary_cache.h"

namespace slipway {
namespace {

constexpr const char* mask_scope = "/model/attn_mask_reformat";

std::int64_t as_int64(std::size_t size) { return static_cast<std::int64_t>(size); }

/// GroupQueryAttention rotates only these sizes by itself.
bool rotates_in_attention(const ModelSpec& spec) {
  return spec.positions == Positions::rotary && spec.head_size % 16 == 0 && spec.rotary_size % 16 == 0;
}

}  // namespace

OnnxAttention::OnnxAttention(const ModelSpec& spec, DType io_type, OnnxModules& modules, OnnxWeights& weights,
                             OnnxGraph& graph)
    : spec_{spec}, io_type_{io_type}, modules_{modules}, weights_{weights}, graph_{graph} {
  if (spec.head_size % 8 != 0) {
    throw Error{Kind::bad_input,
                "head_dim (the width of an attention head) is {}, and ONNX Runtime's GroupQueryAttention needs a "
                "multiple of 8; choose a gguf or safetensors target",
                spec.head_size};
  }
  lengths_ = graph.add(mask_scope, "ReduceSum", {onnx_ports::mask, graph.integers({1})}, {{"keepdims", 0UZ}});
  mask_width_ = graph.add(mask_scope, "Gather", {graph.add(mask_scope, "Shape", {onnx_ports::mask}), graph.integer(1)});
  const std::string last = graph.add(mask_scope, "Sub", {lengths_, graph.integer(1)});
  last_and_total_ = {graph.add(mask_scope, "Cast", {last}, {{"to", DType::i32}}),
                     graph.add(mask_scope, "Cast", {mask_width_}, {{"to", DType::i32}})};
}

std::string OnnxAttention::add(const OnnxScope& scope, const std::string& input) {
  const std::size_t layer = scope.layer;
  const bool fused_rotation = rotates_in_attention(spec_);
  const bool own_rotation = spec_.positions == Positions::rotary && !fused_rotation;
  const std::string packed = modules_.linear(scope / "qkv_proj", {Role::query, Role::key, Role::value}, input);
  OnnxGraph::Names inputs{packed, "", ""};
  if (spec_.query_key_norm || own_rotation) inputs = separate(scope, packed);
  if (spec_.query_key_norm) {
    inputs[0] = normalize_heads(scope / "q_norm", Role::query_norm, spec_.heads, inputs[0]);
    inputs[1] = normalize_heads(scope / "k_norm", Role::key_norm, spec_.kv_heads, inputs[1]);
  }
  if (own_rotation) {
    inputs[0] = rotate(scope / "q_rotary", spec_.heads, inputs[0]);
    inputs[1] = rotate(scope / "k_rotary", spec_.kv_heads, inputs[1]);
  }
  inputs.insert(inputs.end(), {onnx_ports::past(layer, "key"), onnx_ports::past(layer, "value"), last_and_total_[0],
                               last_and_total_[1]});
  if (fused_rotation) inputs.insert(inputs.end(), {angles(layer)[0], angles(layer)[1]});

  const float usual_scale = 1 / std::sqrt(static_cast<float>(spec_.head_size));
  const std::string attended =
      graph_.add(scope.path, "com.microsoft.GroupQueryAttention", inputs,
                 {{"num_heads", spec_.heads},
                  {"kv_num_heads", spec_.kv_heads},
                  {"scale", spec_.attention_scale == 0 ? usual_scale : spec_.attention_scale},
                  {"softcap", spec_.attention_softcap},
                  {"local_window_size", spec_.slides(layer) ? as_int64(spec_.sliding_window) : -1},
                  {"do_rotary", std::int64_t{fused_rotation}},
                  {"rotary_interleaved", 0UZ}});
  graph_.name_output(1, onnx_ports::present(layer, "key"));
  graph_.name_output(2, onnx_ports::present(layer, "value"));
  add_cache_ports(layer);
  return modules_.linear(scope / "o_proj", {Role::attention_output}, attended);
}

// A padded prompt has fewer real tokens than new ones, and starts at 0 all the same.
const std::string& OnnxAttention::positions() {
  if (!positions_.empty()) return positions_;
  const auto add = [&](const char* operation, const OnnxGraph::Names& inputs) {
    return graph_.add("/model/positions", operation, inputs);
  };
  const std::string count = add("Gather", {add("Shape", {onnx_ports::tokens}), graph_.integer(1)});
  const std::string starts = add("Max", {add("Sub", {lengths_, count}), graph_.integer(0)});
  positions_ = add("Add", {add("Unsqueeze", {starts, graph_.integers({1})}),
                           add("Range", {graph_.integer(0), count, graph_.integer(1)})});
  return positions_;
}

const OnnxGraph::Names& OnnxAttention::angles(std::size_t layer) {
  const bool sliding = spec_.slides(layer) && spec_.sliding_rotary_base != 0;
  OnnxGraph::Names& names = angles_[sliding];
  if (!names.empty()) return names;
  const auto [cosines, sines] = rotary_cache(spec_, sliding);
  names = {weights_.computed(sliding ? "cos_cache_local" : "cos_cache", cosines),
           weights_.computed(sliding ? "sin_cache_local" : "sin_cache", sines)};

  const std::int64_t long_row = as_int64(first_long_row(spec_, sliding));
  if (long_row == 0) return names;
  // A slice copies only the rows in use, where an If would copy a whole cache for every token.
  const auto add = [&](const char* operation, const OnnxGraph::Names& inputs) {
    return graph_.add("/model/long_rope", operation, inputs);
  };
  const std::string is_long = add("Greater", {mask_width_, graph_.integer(long_row)});
  const std::string start = add("Where", {is_long, graph_.integers({long_row}), graph_.integers({0})});
  const std::string end = add("Add", {start, mask_width_});
  for (std::string& name : names) name = add("Slice", {name, start, end});
  return names;
}

OnnxGraph::Names OnnxAttention::separate(const OnnxScope& scope, const std::string& packed) {
  const std::int64_t kv_width = as_int64(spec_.kv_heads * spec_.head_size);
  const std::string widths = graph_.integers({as_int64(spec_.heads * spec_.head_size), kv_width, kv_width});
  return {graph_.add(scope.path, "Split", {packed, widths}, {{"axis", 2UZ}}), graph_.add_output(1),
          graph_.add_output(2)};
}

std::string OnnxAttention::normalize_heads(const OnnxScope& scope, Role role, std::size_t heads,
                                           const std::string& input) {
  const std::string apart =
      graph_.add(scope.path, "Reshape", {input, graph_.integers({0, -1, as_int64(spec_.head_size)})});
  const std::string normal = modules_.norm(scope, role, io_type_, apart);
  return graph_.add(scope.path, "Reshape", {normal, graph_.integers({0, -1, as_int64(heads * spec_.head_size)})});
}

std::string OnnxAttention::rotate(const OnnxScope& scope, std::size_t heads, const std::string& input) {
  const OnnxGraph::Names& tables = angles(scope.layer);
  return graph_.add(scope.path, "com.microsoft.RotaryEmbedding", {input, positions(), tables[0], tables[1]},
                    {{"num_heads", heads}, {"rotary_embedding_dim", spec_.rotary_size}, {"interleaved", 0UZ}});
}

void OnnxAttention::add_cache_ports(std::size_t layer) {
  const auto port = [&](const std::string& name, const char* length) {
    return OnnxGraph::Port{name, io_type_, {"batch_size", spec_.kv_heads, length, spec_.head_size}};
  };
  for (const char* part : {"key", "value"}) {
    graph_.inputs.push_back(port(onnx_ports::past(layer, part), "past_sequence_length"));
    graph_.outputs.push_back(port(onnx_ports::present(layer, part), "total_sequence_length"));
  }
}

}  // namespace slipway
