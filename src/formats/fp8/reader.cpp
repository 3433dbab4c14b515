#include "formats/fp8/reader.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <optional>

#include "base/arithmetic.h"
#include "base/error_context.h"
#include "tensor/weight_types.h"

namespace slipway {
namespace {

constexpr std::int64_t max_fp8_block = std::int64_t{1} << 31;

/// By the last part of their names.
constexpr std::string_view activation_scale_names[] = {
    "input_scale", "input_scale_ub", "input_zero_point", "output_scale", "output_zero_point", "activation_scale",
    "q_scale",     "k_scale",        "v_scale",          "kv_scale",     "prob_scale"};

struct Fp8Block {
  std::size_t rows;
  std::size_t columns;
};

using Fp8Blocks = std::vector<Fp8Block>;

void add_fp8_block(Fp8Blocks& blocks, const Field& sizes) {
  if (!sizes) return;
  const std::vector<Field> both = sizes.items(2);
  if (both.size() != 2) sizes.must_be("two sizes");
  blocks.emplace_back(both[0].integer(1, max_fp8_block), both[1].integer(1, max_fp8_block));
}

/// The blocks that the config names, or nothing if it describes more than scaled E4M3.
std::optional<Fp8Blocks> plain_fp8_blocks(const Field& config) {
  const Json method = config["quant_method"].json();
  Fp8Blocks blocks;
  if (method == "fp8" || method == "fbgemm_fp8") {
    add_fp8_block(blocks, config["weight_block_size"]);
    return blocks;
  }
  if (method != "compressed-tensors" || !config["transform_config"].json().empty()) return std::nullopt;
  const Field sparsity = config["sparsity_config"]["format"];
  if (sparsity && sparsity.json() != "dense") return std::nullopt;
  for (const Field& group : config["config_groups"].members()) {
    if (!group.is_object()) return std::nullopt;
    const Field weights = group["weights"];
    if (!weights) continue;
    const bool is_plain = weights["type"].json() == "float" && weights["num_bits"].json() == 8 &&
                          weights["symmetric"].flag(true) && weights["actorder"].json() != "group";
    if (!is_plain) return std::nullopt;
    if (weights["block_structure"].is_list()) add_fp8_block(blocks, weights["block_structure"]);
    const auto group_size = weights["group_size"].optional_integer(-1, max_fp8_block);
    if (group_size > 0) blocks.emplace_back(1, *group_size);
  }
  return blocks;
}

std::vector<float> e4m3_levels() {
  std::array<std::byte, 256> codes{};
  for (std::size_t code = 0; code < codes.size(); ++code) codes[code] = static_cast<std::byte>(code);
  std::vector<float> levels(codes.size());
  info(DType::f8_e4m3).decode(codes, levels);
  return levels;
}

Fp8Block block_served_by(const Tensor& scales, const Tensor& codes, const Fp8Blocks& named_blocks) {
  if (scales.values() == 1) return {codes.rows(), codes.columns()};
  if (scales.shape() == Shape{codes.rows()} || scales.shape() == Shape{codes.rows(), 1}) return {1, codes.columns()};
  for (const Fp8Block& block : named_blocks) {
    const Shape grid{divide_up(codes.rows(), block.rows), divide_up(codes.columns(), block.columns)};
    if (scales.shape() == grid) return block;
  }
  throw Error{Kind::bad_input, "is {}, and its scales are {}, which fits no block in 'quantization_config'",
              format_shape(codes.shape()), format_shape(scales.shape())};
}

/// Nothing if its scales are codes themselves.
std::optional<QuantizedWeight> read_fp8_weight(const NamedTensor& codes, const TensorIndex& index,
                                               const Fp8Blocks& blocks) {
  // In spite of its name, the second multiplies as well.
  std::vector companions{codes.name + (index.find(codes.name + "_scale") != nullptr ? "_scale" : "_scale_inv")};
  const Tensor* scales = index.find(companions.front());
  if (scales == nullptr) throw Error{Kind::bad_input, "has no 'weight_scale'; download or save the model again"};
  if (!holds_weights(scales->dtype()) && scales->dtype() != DType::f8_e8m0) return std::nullopt;
  // Some writers keep the zeros of a symmetric scheme.
  if (index.find(codes.name + "_zero_point") != nullptr) companions.push_back(codes.name + "_zero_point");
  const Fp8Block block = block_served_by(*scales, codes.tensor, blocks);
  const ScaledCodes stored{.shape = codes.tensor.shape(),
                           .codes = codes.tensor,
                           .levels = e4m3_levels,
                           .scales = *scales,
                           .block_rows = block.rows,
                           .block_columns = block.columns};
  // Half a step, of a subnormal code or of any other, and a quotient's rounding. A subnormal f16 scale may clip.
  const float clipped = scales->dtype() == DType::f16 ? 448 * 0x1p-25F : 0;
  return QuantizedWeight{codes.name, companions, decode_scaled(stored), share_of_scales(stored, 0x1.1p-10F, clipped),
                         0x1p-4F + 0x1p-8F};
}

}  // namespace

Quantization read_fp8(const Checkpoint& checkpoint, const Field& config) {
  const std::optional<Fp8Blocks> blocks = plain_fp8_blocks(config);
  if (!blocks) return {};
  const TensorIndex index{checkpoint};
  Quantization found{.scheme = "fp8", .bits = 8};
  for (const NamedTensor& named : checkpoint.tensors) {
    const std::string_view last = std::string_view{named.name}.substr(named.name.rfind('.') + 1);
    const DTypeInfo& type = info(named.tensor.dtype());
    if (std::ranges::contains(activation_scale_names, last)) {
      found.activation_scales.push_back(named.name);
    } else if (type.dtype == DType::f8_e4m3 && last == "weight" && named.tensor.shape().size() == 2) {
      const auto weight =
          within(fmt::format("tensor {:?}", named.name), [&] { return read_fp8_weight(named, index, *blocks); });
      if (!weight) return {};
      found.weights.push_back(*weight);
    } else if (type.block_bytes == 1 && type.dtype != DType::boolean && !last.starts_with("weight_") &&
               (type.floating || last == "weight")) {
      return {};
    }
  }
  return found.weights.empty() ? Quantization{} : found;
}

}  // namespace slipway
