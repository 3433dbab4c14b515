#include "formats/onnx/weights.h"

#include <cmath>
#include <utility>

#include "base/arithmetic.h"
#include "base/error_context.h"
#include "formats/onnx/banded_transpose.h"
#include "formats/onnx/importance.h"
#include "formats/onnx/nbits_matrix.h"
#include "kernels/codecs.h"
#include "tensor/finite.h"
#include "tensor/transforms.h"

namespace slipway {
namespace {

/// A large tensor can be mapped by itself, also on Windows, which maps files in steps of 64 KiB.
std::size_t external_alignment(std::uint64_t bytes) { return bytes >= (1 << 20) ? 64 << 10 : 64; }

/// The same tensor, whose errors say which it is even once it has been joined with others.
Tensor naming_errors(const Tensor& tensor, std::string_view name) {
  return {tensor.dtype(), tensor.shape(),
          [tensor, label = fmt::format("tensor {:?}", name)](const Rect& rect, std::span<std::byte> out) {
            within(label, [&] { tensor.read(rect, out); });
          }};
}

/// In f32. Reading throws bad_input at a value that codes cannot stand for in a graph that computes in `io_type`.
Tensor quantizable(const Tensor& source, DType io_type) {
  auto reader = [wide = cast(source, DType::f32), io_type](const Rect& rect, std::span<std::byte> out) {
    wide.read(rect, out);
    const float largest = kernels::max_magnitude({reinterpret_cast<const float*>(out.data()), rect.values()});
    if (!std::isfinite(largest)) {
      throw Error{Kind::bad_input,
                  "holds the value {}, which cannot be quantized; the checkpoint is damaged or its training diverged, "
                  "so use another",
                  largest};
    }
    if (io_type == DType::f16 && largest >= info(io_type).overflow) {
      throw Error{Kind::bad_input, "holds a value of size {:.9g}, which overflows a graph in f16; give --provider cpu",
                  largest};
    }
  };
  return {DType::f32, source.shape(), std::move(reader)};
}

}  // namespace

OnnxWeights::OnnxWeights(const Model& model, const OnnxOptions& options, OnnxGraph& graph, OnnxPlan& plan)
    : model_{model}, options_{options}, graph_{graph}, plan_{plan} {
  for (const TensorUse& use : model.uses) {
    if (use.slot) source_names_[*use.slot] = use.name;
  }
}

std::string OnnxWeights::plain(const Group& group, DType dtype, std::string reason) {
  const Tensor tensor = floats(group, dtype);
  account_for(group, {group.name, dtype, std::move(reason)}, tensor.values(), tensor.bytes());
  return place(group.name, tensor, tensor.shape());
}

std::string OnnxWeights::transposed(const Group& group) {
  const Tensor tensor = transpose_in_bands(floats(group, options_.io_type));
  account_for(group, {group.name, tensor.dtype(), "matrices get the target's type, and are transposed for MatMul"},
              tensor.values(), tensor.bytes());
  return place(group.name, tensor, tensor.shape());
}

OnnxWeights::Quantized OnnxWeights::quantized(const Group& group, std::size_t bits, std::string reason) {
  const Tensor source = joined(group, [&](const Tensor& part) { return quantizable(part, options_.io_type); });
  std::vector<float> importance;
  if (bits == 4) importance = input_importance(model_, group.roles.front(), group.layer);
  const auto [codes, scales, error] = quantize_nbits(source, std::move(importance), bits, options_.io_type);
  const std::string name = fmt::format("{}_Q{}", group.name, bits);
  account_for(group, {name, DType::u8, std::move(reason), error}, source.values(), codes.bytes() + scales.bytes());
  return {place(name, codes, {source.rows(), scales.columns(), codes.columns() / scales.columns()}),
          place(group.name + "_scales", scales, scales.shape()), bits, source.rows(), source.columns()};
}

std::string OnnxWeights::computed(const std::string& name, const Tensor& tensor) {
  return place(name, naming_errors(cast(tensor, options_.io_type), name), tensor.shape());
}

double OnnxWeights::bits_per_weight() const {
  return 8 * static_cast<double>(parameter_bytes_) / static_cast<double>(parameters_);
}

Tensor OnnxWeights::joined(const Group& group, const std::function<Tensor(const Tensor&)>& convert) const {
  std::vector<Tensor> parts;
  for (const Role role : group.roles) {
    const auto& [weight, bias] = model_.at(role, group.layer);
    parts.push_back(naming_errors(convert(group.bias ? *bias : weight), source_name({role, group.layer, group.bias})));
  }
  return concatenate(std::move(parts));
}

Tensor OnnxWeights::floats(const Group& group, DType dtype) const {
  return joined(group, [&](const Tensor& part) {
    return options_.allow_nonfinite ? cast(part, dtype) : require_finite(cast(part, dtype));
  });
}

/// A fused tensor of the source is listed under the first of its roles, which are neighbours.
std::string_view OnnxWeights::source_name(Slot slot) const {
  while (!source_names_.contains(slot) && slot.role != Role{}) slot.role = Role{std::to_underlying(slot.role) - 1};
  return source_names_.at(slot);
}

void OnnxWeights::account_for(const Group& group, const OnnxPlacement& placement, std::size_t values,
                              std::uint64_t bytes) {
  for (const Role role : group.roles) plan_.placements.emplace(Slot{role, group.layer, group.bias}, placement);
  parameters_ += values;
  parameter_bytes_ += bytes;
}

std::string OnnxWeights::place(const std::string& name, const Tensor& tensor, Shape shape) {
  FilePlan& file = plan_.data.content;
  const std::uint64_t offset = round_up(file.size, external_alignment(tensor.bytes()));
  file.tensors.push_back({name, tensor, offset});
  file.size = offset + tensor.bytes();
  graph_.weights.push_back({name, tensor.dtype(), std::move(shape), offset});
  return name;
}

}  // namespace slipway
