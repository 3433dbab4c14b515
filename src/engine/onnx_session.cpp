#include "engine/onnx_session.h"

#include <onnxruntime/core/session/onnxruntime_cxx_api.h>

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/quoting.h"
#include "tensor/dtype.h"

namespace slipway {
namespace {

constexpr std::string_view past_port_prefix = "past_key_values.";

template <typename Action>
auto in_onnx_runtime(const std::filesystem::path& graph, std::string_view verb, const Action& action) {
  try {
    return action();
  } catch (const Ort::Exception& error) {
    const std::string_view cause = error.what();
    const bool out_of_memory = cause.contains("bad_alloc") || cause.contains("Failed to allocate memory");
    throw Error{out_of_memory ? Kind::environment : Kind::bad_input,
                "{}: ONNX Runtime {} cannot {} it on the CPU: {}",
                graph,
                Ort::GetVersionString(),
                verb,
                one_line(cause, 1000)};
  } catch (const Error& error) {
    throw error.within(graph.native());
  }
}

/// Logs nothing, since every error also arrives as an exception.
Ort::Env silent_onnx_environment() {
  Ort::Env environment{ORT_LOGGING_LEVEL_FATAL, "slipway"};
  environment.DisableTelemetryEvents();
  return environment;
}

Ort::Session load_onnx_graph(const Ort::Env& environment, const std::filesystem::path& graph, std::size_t threads) {
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(static_cast<int>(threads));
  options.SetLogSeverityLevel(ORT_LOGGING_LEVEL_FATAL);
  // No two runs have the same shapes, and between runs the cores are ours.
  options.DisableMemPattern();
  options.AddConfigEntry("session.force_spinning_stop", "1");
  return {environment, graph.c_str(), options};
}

Ort::Value integer_row(std::span<const std::int64_t> values) {
  const std::int64_t shape[] = {1, std::ssize(values)};
  Ort::Value row = Ort::Value::CreateTensor<std::int64_t>(Ort::AllocatorWithDefaultOptions{}, shape, 2);
  std::ranges::copy(values, row.GetTensorMutableData<std::int64_t>());
  return row;
}

std::vector<const char*> c_strings_of(const std::vector<std::string>& names) {
  std::vector<const char*> pointers(names.size());
  std::ranges::transform(names, pointers.begin(), &std::string::c_str);
  return pointers;
}

}  // namespace

struct OnnxSession::State {
  State(const std::filesystem::path& graph, const OnnxSessionOptions& given)
      : options{given}, session{load_onnx_graph(environment, graph, given.threads)} {
    for (const std::string& name : input_names) {
      if (name.starts_with(past_port_prefix)) {
        output_names.push_back("present." + name.substr(past_port_prefix.size()));
      } else if (name != "input_ids" && name != "attention_mask" && name != "position_ids") {
        throw Error{Kind::bad_input,
                    "has the input {:?}; only a decoder with input_ids, attention_mask, position_ids and "
                    "past_key_values.* can be run",
                    name};
      }
    }
    if (output_names.size() == 1) throw Error{Kind::bad_input, "has no past_key_values.*; export it with a KV cache"};
  }

  Ort::Value empty_cache(std::size_t input) const {
    const Ort::TypeInfo port = session.GetInputTypeInfo(input);
    std::vector<std::int64_t> shape;
    if (port.GetONNXType() == ONNX_TYPE_TENSOR) shape = port.GetTensorTypeAndShapeInfo().GetShape();
    if (shape.size() != 4 || shape[1] < 1) {
      throw Error{Kind::bad_input, "{:?} is not [batch, heads, tokens, head size]", input_names[input]};
    }
    shape = {1, shape[1], 0, shape[3] > 0 ? shape[3] : static_cast<std::int64_t>(options.head_size)};
    return Ort::Value::CreateTensor(Ort::AllocatorWithDefaultOptions{}, shape.data(), shape.size(),
                                    port.GetTensorTypeAndShapeInfo().GetElementType());
  }

  std::vector<Ort::Value> take_inputs(std::span<const Token> tokens) {
    std::vector<std::int64_t> positions(tokens.size());
    std::ranges::iota(positions, static_cast<std::int64_t>(length));
    std::vector<Ort::Value> inputs;
    for (std::size_t present = 1; const std::string& name : input_names) {
      if (name == "input_ids") {
        inputs.push_back(integer_row(std::vector<std::int64_t>{tokens.begin(), tokens.end()}));
      } else if (name == "attention_mask") {
        inputs.push_back(integer_row(std::vector<std::int64_t>(length + tokens.size(), 1)));
      } else if (name == "position_ids") {
        inputs.push_back(integer_row(positions));
      } else {
        inputs.push_back(length == 0 ? empty_cache(inputs.size()) : std::move(outputs[present++]));
      }
    }
    outputs.clear();
    return inputs;
  }

  std::span<const float> logits(std::size_t tokens) {
    const Ort::Value& value = outputs.front();
    const Ort::TensorTypeAndShapeInfo form = value.GetTensorTypeAndShapeInfo();
    const std::size_t count = tokens * options.vocabulary_size;
    if (form.GetElementCount() != count) {
      throw Error{Kind::bad_input, "gives {} logits for {} tokens, and not {} for each",
                  format_count(form.GetElementCount()), tokens, format_count(options.vocabulary_size)};
    }
    const ONNXTensorElementDataType type = form.GetElementType();
    if (type == ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT) return {value.GetTensorData<float>(), count};
    if (type != ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16) throw Error{Kind::bad_input, "its logits are not f32 or f16"};
    widened.resize(count);
    info(DType::f16).decode({static_cast<const std::byte*>(value.GetTensorRawData()), 2 * count}, widened);
    return widened;
  }

  OnnxSessionOptions options;
  Ort::Env environment = silent_onnx_environment();
  Ort::Session session;
  std::vector<std::string> input_names = session.GetInputNames();
  std::vector<std::string> output_names{"logits"};  ///< Then the cache, in the order of the inputs.
  std::vector<Ort::Value> outputs;
  std::vector<float> widened;
  std::size_t length = 0;
};

OnnxSession::OnnxSession(const std::filesystem::path& graph, const OnnxSessionOptions& options)
    : graph_{graph}, state_{in_onnx_runtime(graph, "load", [&] { return std::make_unique<State>(graph, options); })} {}

OnnxSession::~OnnxSession() = default;

void OnnxSession::restart() { state_->length = 0; }

std::span<const float> OnnxSession::feed(std::span<const Token> tokens) {
  State& state = *state_;
  return in_onnx_runtime(graph_, "run", [&] {
    const std::vector<Ort::Value> inputs = state.take_inputs(tokens);
    state.outputs =
        state.session.Run(Ort::RunOptions{}, c_strings_of(state.input_names).data(), inputs.data(), inputs.size(),
                          c_strings_of(state.output_names).data(), state.output_names.size());
    state.length += tokens.size();
    return state.logits(tokens.size());
  });
}

}  // namespace slipway
