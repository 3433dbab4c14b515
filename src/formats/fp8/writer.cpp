#include "formats/fp8/writer.h"

#include <nlohmann/json.hpp>

#include <utility>

#include "formats/scaled/encoding.h"
#include "kernels/scaled_codes.h"

namespace slipway {
namespace {

kernels::Arithmetic arithmetic_in(DType dtype) {
  if (dtype == DType::bf16) return kernels::Arithmetic::bf16;
  return dtype == DType::f16 ? kernels::Arithmetic::f16 : kernels::Arithmetic::f32;
}

Json fp8_arguments(std::string_view strategy, bool dynamic) {
  return {{"dynamic", dynamic}, {"num_bits", 8}, {"strategy", strategy}, {"symmetric", true}, {"type", "float"}};
}

}  // namespace

std::vector<NamedTensor> fp8_tensors(const std::string& module, const Tensor& matrix,
                                     std::shared_ptr<ErrorMeter> meter) {
  const EncodedMatrix encoded =
      encode_scaled(matrix,
                    {.group_values = matrix.columns(),
                     .code_dtype = DType::f8_e4m3,
                     .code_shape = matrix.shape(),
                     .scale_dtype = matrix.dtype(),
                     .scale_shape = {matrix.rows(), 1},
                     .encode = std::bind_front(kernels::encode_e4m3_rows, arithmetic_in(matrix.dtype()))},
                    std::move(meter));
  return {{module + ".weight", encoded.codes}, {module + ".weight_scale", encoded.scales}};
}

Json fp8_config(std::span<const std::string> ignored) {
  const Json group{{"input_activations", fp8_arguments("token", true)},
                   {"output_activations", nullptr},
                   {"targets", Json::array({"Linear"})},
                   {"weights", fp8_arguments("channel", false)}};
  return {{"config_groups", {{"group_0", group}}},
          {"format", "float-quantized"},
          {"ignore", std::vector(ignored.begin(), ignored.end())},
          {"kv_cache_scheme", nullptr},
          {"quant_method", "compressed-tensors"},
          {"quantization_status", "compressed"}};
}

}  // namespace slipway
