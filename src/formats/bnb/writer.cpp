#include "formats/bnb/writer.h"

#include <nlohmann/json.hpp>

#include <utility>

#include "base/arithmetic.h"
#include "base/format.h"
#include "formats/scaled/encoding.h"
#include "kernels/scaled_codes.h"
#include "model/config_edit.h"

namespace slipway {
namespace {

Tensor u8_tensor(std::string bytes, Shape shape) {
  return stored_tensor(bytes_in_memory("bytes", std::move(bytes)), 0, DType::u8, std::move(shape));
}

std::vector<NamedTensor> int8_tensors(const std::string& module, const Tensor& matrix,
                                      std::shared_ptr<ErrorMeter> meter) {
  const EncodedMatrix encoded = encode_scaled(matrix,
                                              {.group_values = matrix.columns(),
                                               .code_dtype = DType::i8,
                                               .code_shape = matrix.shape(),
                                               .scale_shape = {matrix.rows()},
                                               .encode = kernels::encode_int8_rows,
                                               .overflow = kernels::int8_overflow},
                                              std::move(meter));
  const std::string row_major(1, '\0');
  return {{module + ".weight", encoded.codes},
          {module + ".SCB", encoded.scales},
          {module + ".weight_format", u8_tensor(row_major, {})}};
}

std::vector<NamedTensor> nf4_tensors(const std::string& module, const Tensor& matrix,
                                     std::shared_ptr<ErrorMeter> meter) {
  const EncodedMatrix encoded = encode_scaled(matrix,
                                              {.group_values = kernels::nf4_block_values,
                                               .codes_per_byte = 2,
                                               .code_shape = {divide_up(matrix.values(), 2), 1},
                                               .scale_shape = {divide_up(matrix.values(), kernels::nf4_block_values)},
                                               .encode = kernels::encode_nf4},
                                              std::move(meter));
  const std::string state =
      fmt::format(R"({{"quant_type": "nf4", "blocksize": {}, "dtype": "{}", "shape": {}}})", kernels::nf4_block_values,
                  torch_name(matrix.dtype()), format_shape(matrix.shape()));
  return {{module + ".weight", encoded.codes},
          {module + ".weight.absmax", encoded.scales},
          {module + ".weight.quant_map", tensor_from_values(kernels::nf4_levels, {kernels::nf4_levels.size()})},
          {module + ".weight.quant_state.bitsandbytes__nf4", u8_tensor(state, {state.size()})}};
}

}  // namespace

std::vector<NamedTensor> bnb_tensors(BnbType type, const std::string& module, const Tensor& matrix,
                                     std::shared_ptr<ErrorMeter> meter) {
  return (type == BnbType::int8 ? int8_tensors : nf4_tensors)(module, matrix, std::move(meter));
}

Json bnb_config(BnbType type, DType dtype, const std::optional<std::vector<std::string>>& skipped) {
  const bool is_nf4 = type == BnbType::nf4;
  return {{"_load_in_4bit", is_nf4},
          {"_load_in_8bit", !is_nf4},
          {"bnb_4bit_compute_dtype", torch_name(is_nf4 ? dtype : DType::f32)},
          {"bnb_4bit_quant_storage", "uint8"},
          {"bnb_4bit_quant_type", is_nf4 ? "nf4" : "fp4"},
          {"bnb_4bit_use_double_quant", false},
          {"llm_int8_enable_fp32_cpu_offload", false},
          {"llm_int8_has_fp16_weight", false},
          {"llm_int8_skip_modules", or_null(skipped)},
          {"llm_int8_threshold", 6.0},
          {"load_in_4bit", is_nf4},
          {"load_in_8bit", !is_nf4},
          {"quant_method", "bitsandbytes"}};
}

std::string smash_config(BnbType type, bool generates_text) {
  const Json config{{"quant_llm-int8_weight_bits", type == BnbType::int8 ? 8 : 4},
                    {"max_batch_size", 1},
                    {"device", "cuda"},
                    {"task", generates_text ? "text_text_generation" : ""},
                    {"save_load_fn", "bitsandbytes"},
                    {"save_load_fn_args", Json::object()}};
  return dump_json(config, 4) + '\n';
}

}  // namespace slipway
