#include "formats/bnb/reader.h"

#include <cstdint>
#include <utility>

#include "base/arithmetic.h"
#include "base/error_context.h"
#include "base/field.h"
#include "formats/scaled/flat.h"
#include "kernels/scaled_codes.h"
#include "tensor/weight_types.h"

namespace slipway {
namespace {

constexpr std::string_view bnb_state_infix = ".quant_state.bitsandbytes__";

/// Hands out the tensors that go with one weight's codes, and lists them.
class BnbCompanions {
 public:
  explicit BnbCompanions(const TensorIndex& index) : index_{index} {}

  const Tensor* find(const std::string& name) {
    const Tensor* tensor = index_.find(name);
    if (tensor != nullptr) names.push_back(name);
    return tensor;
  }

  /// Floating-point values, unless `is_codes`.
  Tensor require(const std::string& name, std::size_t values, bool is_codes = false) {
    const Tensor* tensor = find(name);
    if (tensor == nullptr) throw Error{Kind::bad_input, "{:?} is missing; download or save the model again", name};
    if (tensor->values() != values || !(is_codes ? tensor->dtype() == DType::u8 : holds_weights(tensor->dtype()))) {
      throw Error{Kind::bad_input,
                  "{:?} is {} {}, but must hold {} {} values; download or save the model again",
                  name,
                  tensor->dtype(),
                  format_shape(tensor->shape()),
                  values,
                  is_codes ? "u8" : "floating-point"};
    }
    return *tensor;
  }

  std::vector<std::string> names;

 private:
  const TensorIndex& index_;
};

std::string small_tensor_bytes(const Tensor& tensor) {
  constexpr std::uint64_t max_bytes = 1 << 16;
  if (tensor.bytes() > max_bytes)
    throw Error{Kind::bad_input, "its description takes {}", format_bytes(tensor.bytes())};
  std::string bytes(tensor.bytes(), '\0');
  read_flat_bytes(tensor, 0, std::as_writable_bytes(std::span{bytes}));
  return bytes;
}

std::vector<float> int8_levels() {
  std::vector<float> levels(256);
  for (std::size_t code = 0; code < levels.size(); ++code) levels[code] = static_cast<std::int8_t>(code);
  return levels;
}

QuantizedWeight read_int8_weight(const std::string& module, const Tensor& codes, BnbCompanions companions) {
  if (codes.shape().size() != 2) throw Error{Kind::bad_input, "{} is not a matrix", format_shape(codes.shape())};
  const ScaledCodes stored{.shape = codes.shape(),
                           .codes = codes,
                           .levels = int8_levels,
                           .scales = companions.require(module + ".SCB", codes.rows()),
                           .block_rows = 1,
                           .block_columns = codes.columns(),
                           .factor = kernels::int8_step};
  const Tensor* layout = companions.find(module + ".weight_format");
  if (layout != nullptr && small_tensor_bytes(*layout).find_first_not_of('\0') != std::string::npos) {
    throw Error{Kind::bad_input, "its codes are in one of the tiled layouts of old GPUs; quantize the model again"};
  }
  // Half a step, and what passing through f16 may add.
  return {module + ".weight", std::move(companions.names), decode_scaled(stored),
          share_of_scales(stored, 0.501F * kernels::int8_step, 0x1p-24F), 0x1p-10F};
}

QuantizedWeight read_4bit_weight(const std::string& name, const Tensor& codes, const std::string& state_name,
                                 BnbCompanions companions) {
  constexpr std::int64_t max_size = std::int64_t{1} << 31;
  const Field state = Field::parse("its quant_state", small_tensor_bytes(*companions.find(state_name)));
  Shape shape;
  for (const Field& size : state["shape"].items(8)) shape.push_back(size.integer(1, max_size));
  if (shape.size() != 2) state["shape"].must_be("two sizes");
  const std::size_t values = checked_bytes(DType::u8, shape);
  if (codes.bytes() != divide_up(values, 2)) {
    throw Error{Kind::bad_input,
                "has {} bytes of codes, but its shape {} needs {}; a model saved by FSDP may hold only "
                "one rank's part",
                codes.bytes(), format_shape(shape), divide_up(values, 2)};
  }
  const std::size_t block_values = state["blocksize"].integer(1, max_size);
  const std::size_t blocks = divide_up(values, block_values);
  const bool is_nested = static_cast<bool>(state["nested_blocksize"]);
  ScaledCodes stored{.shape = shape,
                     .codes = codes,
                     .codes_per_byte = 2,
                     .levels = [map = companions.require(name + ".quant_map", 16)] { return map.to_f32(); },
                     .scales = companions.require(name + ".absmax", blocks, is_nested),
                     .block_columns = block_values};
  Tensor widest_scales = stored.scales;
  if (is_nested) {
    const std::size_t nested_values = state["nested_blocksize"].integer(1, max_size);
    if (!state["nested_offset"]) state["nested_offset"].must_be("a number");
    const Tensor map = companions.require(name + ".nested_quant_map", 256);
    ScaledCodes nested{.shape = {blocks},
                       .codes = stored.scales,
                       .levels = [map] { return map.to_f32(); },
                       .scales = companions.require(name + ".nested_absmax", divide_up(blocks, nested_values)),
                       .block_columns = nested_values,
                       .offset = static_cast<float>(state["nested_offset"].number(0, 3e38, 0))};
    stored.scales = decode_scaled(nested);
    // A scale may itself be off by a step of its own map, at most 0.015, which moves a value 7 times as far as the
    // same change in the bound does.
    nested.levels = [map] {
      std::vector<float> levels = map.to_f32();
      for (float& level : levels) level += 0.11F;
      return levels;
    };
    widest_scales = decode_scaled(nested);
  }
  const Tensor decoded = decode_scaled(stored);
  stored.scales = widest_scales;
  const float half_of_widest_gap = state_name.ends_with("nf4") ? 0.152F : 0.167F;
  return {name, std::move(companions.names), decoded, share_of_scales(stored, half_of_widest_gap)};
}

}  // namespace

Quantization read_bnb(const Checkpoint& checkpoint) {
  const TensorIndex index{checkpoint};
  Quantization found;
  for (const NamedTensor& named : checkpoint.tensors) {
    const std::size_t infix = named.name.rfind(bnb_state_infix);
    const bool is_int8 = named.name.ends_with(".SCB");
    if (!is_int8 && infix == std::string::npos) continue;
    const std::string module = named.name.substr(0, named.name.rfind('.'));
    const std::string name = is_int8 ? module + ".weight" : named.name.substr(0, infix);
    const std::string type = is_int8 ? "int8" : named.name.substr(infix + bnb_state_infix.size());
    found.weights.push_back(within(fmt::format("tensor {:?}", name), [&] {
      const Tensor* codes = index.find(name);
      if (codes == nullptr) throw Error{Kind::bad_input, "is missing, though {:?} is there", named.name};
      if (is_int8 && codes->dtype() == DType::i8) return read_int8_weight(module, *codes, BnbCompanions{index});
      if (is_int8) throw Error{Kind::bad_input, "is {}, but its scales are for i8 codes; it was cast", codes->dtype()};
      if (type == "nf4" || type == "fp4") return read_4bit_weight(name, *codes, named.name, BnbCompanions{index});
      throw Error{Kind::bad_input, "the bitsandbytes type {:?} is not supported; only int8, nf4 and fp4 are", type};
    }));
    if (found.bits == 4) continue;
    found.scheme = "bnb-" + type;
    found.bits = is_int8 ? 8 : 4;
  }
  return found;
}

}  // namespace slipway
