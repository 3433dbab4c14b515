#include "formats/gguf/mix.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "model/outliers.h"
#include "tensor/weight_types.h"

namespace slipway {
namespace {

constexpr const char* usual_reason = "matrices get the target's type";

/// Whether the cast loses precision that f16 would keep.
bool is_coarser_than_f16(DType from, DType to) {
  if (to == DType::bf16) return from != to && (holds_weights(from) || info(from).block_values > 1);
  return info(to).block_values > 1 && from != to;
}

/// The first and last eighth of the layers, and every third between them.
bool is_favoured_layer(std::size_t layer, std::size_t layers) {
  return layer < layers / 8 || layer >= 7 * layers / 8 || (layer - layers / 8) % 3 == 2;
}

GgufTensorType choose_for_head(const Model& model, DType stored, DType main) {
  if (main == DType::q4_0 || main == DType::q4_k || main == DType::q5_k || main == DType::q6_k) {
    return {
        .intended = DType::q6_k, .reason = "the output head gets 6 bits", .importance = head_input_importance(model)};
  }
  if (is_coarser_than_f16(stored, main) && head_input_has_outliers(model)) {
    return {.intended = DType::f16,
            .reason = fmt::format("the final norm has outliers, which a head in {} would turn into noise", main)};
  }
  return {.intended = main, .reason = usual_reason};
}

GgufTensorType choose_for_any_width(const Model& model, const GgufModelTensor& tensor, DType main) {
  const auto holds = [&](Role role) { return std::ranges::contains(tensor.slots, role, &Slot::role); };
  const ModelSpec& spec = model.spec;
  if (tensor.tensor.shape().size() == 1 || holds(Role::position_embedding)) {
    return {.intended = DType::f32, .reason = "norms, biases and position tables are kept in f32"};
  }
  if (holds(spec.tied_head ? Role::token_embedding : Role::output_head)) {
    return choose_for_head(model, tensor.tensor.dtype(), main);
  }
  if ((main == DType::q4_k || main == DType::q5_k) && (holds(Role::value) || holds(Role::mlp_down)) &&
      is_favoured_layer(tensor.slots.front().layer, spec.layers)) {
    return {.intended = DType::q6_k, .reason = "value and down projections get 6 bits in about half of the layers"};
  }
  // llama.cpp knows its 70B models by their depth.
  if (main == DType::q4_k && holds(Role::value) && spec.layers == 80 && spec.kv_heads < spec.heads) {
    return {.intended = DType::q5_k, .reason = "in a model of 80 layers, values that heads share get 5 bits"};
  }
  return {.intended = main, .reason = usual_reason};
}

/// A type with shorter blocks and more bits.
DType fallback_of(DType dtype) {
  if (dtype == DType::q4_k) return DType::q5_0;
  if (dtype == DType::q5_k) return DType::q5_1;
  return dtype == DType::q6_k ? DType::q8_0 : DType::f16;
}

}  // namespace

std::int64_t gguf_file_type(DType main) {
  static const std::map<DType, std::int64_t> numbers{{DType::f32, 0},   {DType::f16, 1},   {DType::q4_0, 2},
                                                     {DType::q8_0, 7},  {DType::q4_k, 15}, {DType::q5_k, 17},
                                                     {DType::q6_k, 18}, {DType::bf16, 32}};
  return numbers.at(main);
}

GgufTensorType choose_gguf_type(const Model& model, const GgufModelTensor& tensor, DType main) {
  GgufTensorType choice = choose_for_any_width(model, tensor, main);
  const std::size_t columns = tensor.tensor.columns();
  choice.dtype = choice.intended;
  while (columns % info(choice.dtype).block_values != 0) choice.dtype = fallback_of(choice.dtype);
  if (choice.dtype == choice.intended) return choice;
  return {choice.dtype, choice.intended,
          fmt::format("rows of {} values are not whole {} blocks", columns, choice.intended)};
}

}  // namespace slipway
