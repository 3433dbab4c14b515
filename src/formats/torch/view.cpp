#include "formats/torch/view.h"

#include <algorithm>

#include "base/error.h"
#include "base/quoting.h"
#include "formats/torch/element_fixes.h"
#include "tensor/transforms.h"

namespace slipway {
namespace {

constexpr int max_wrappers = 8;

/// The arguments of the functions that torch.save names.
enum class Rebuild {
  typed,      ///< storage, offset, size, stride[, requires_grad, hooks[, metadata]]
  untyped,    ///< storage, offset, size, stride, requires_grad, hooks, dtype[, metadata]
  parameter,  ///< tensor, ...
  subclass,   ///< function, type, its arguments, state
  device,     ///< tensor, dtype, device, requires_grad
  refused,
};

struct Rebuilder {
  std::string_view global;
  Rebuild kind;
  std::size_t min_arguments;
  std::string_view refusal;
};

constexpr std::string_view sparse = "is a sparse tensor; call to_dense() before saving";
constexpr std::string_view from_numpy = "was saved from an accelerator as a NumPy array; call cpu() before saving";

constexpr Rebuilder rebuilders[] = {
    {"torch._utils._rebuild_tensor", Rebuild::typed, 4},
    {"torch._utils._rebuild_tensor_v2", Rebuild::typed, 4},
    {"torch._utils._rebuild_tensor_v3", Rebuild::untyped, 7},
    {"torch._utils._rebuild_parameter", Rebuild::parameter, 1},
    {"torch._utils._rebuild_parameter_with_state", Rebuild::parameter, 1},
    {"torch.nn.parameter.Parameter", Rebuild::parameter, 1},
    {"torch._tensor._rebuild_from_type_v2", Rebuild::subclass, 3},
    {"torch._tensor._rebuild_from_type", Rebuild::subclass, 3},
    {"torch.tensor._rebuild_from_type", Rebuild::subclass, 3},
    {"torch._utils._rebuild_device_tensor_from_cpu_tensor", Rebuild::device, 2},
    {"torch._utils._rebuild_qtensor", Rebuild::refused, 0, "is a quantized tensor; call dequantize() before saving"},
    {"torch._utils._rebuild_sparse_tensor", Rebuild::refused, 0, sparse},
    {"torch._utils._rebuild_sparse_csr_tensor", Rebuild::refused, 0, sparse},
    {"torch._utils._rebuild_nested_tensor", Rebuild::refused, 0, "is a nested tensor; pad or unbind it before saving"},
    {"torch._utils._rebuild_device_tensor_from_numpy", Rebuild::refused, 0, from_numpy},
    {"torch._utils._rebuild_xla_tensor", Rebuild::refused, 0, from_numpy},
    {"torch._utils._rebuild_meta_tensor_no_storage", Rebuild::refused, 0,
     "is a meta tensor, which has no values; load the weights before saving"},
    {"torch._utils._rebuild_wrapper_subclass", Rebuild::refused, 0,
     "is a wrapper subclass, such as a DTensor, with no plain values; make it a plain tensor before saving"},
};

constexpr std::string_view plain_globals[] = {"collections.OrderedDict", "torch.Size", "torch.Tensor", "builtins.set",
                                              "_codecs.encode"};

const Rebuilder* find_rebuilder(std::string_view global) {
  const auto* found = std::ranges::find(rebuilders, global, &Rebuilder::global);
  return found == std::end(rebuilders) ? nullptr : found;
}

DType supported_dtype(const TorchElementType* type, std::string_view name) {
  if (type != nullptr && type->dtype) return *type->dtype;
  throw Error{Kind::bad_input, "has the dtype {}, which safetensors cannot hold; cast it before saving",
              one_line(name)};
}

DType named_dtype(const PickleValue& name) { return supported_dtype(torch_element_type(name.text), name.text); }

void check_bounds(const StridedLayout& layout, std::uint64_t first, std::uint64_t storage_bytes) {
  std::uint64_t last = first;
  for (std::size_t i = 0; i < layout.sizes.size(); ++i) {
    std::uint64_t reach = 0;
    if (__builtin_mul_overflow(layout.sizes[i] - 1, layout.strides[i], &reach) ||
        __builtin_add_overflow(last, reach, &last)) {
      last = UINT64_MAX;
    }
  }
  const std::uint64_t held = storage_bytes / stored_bytes(layout.dtype, 1);
  if (last < held) return;
  throw Error{Kind::bad_input,
              "shape {} with strides {} from element {} reaches past its storage of {} elements",
              format_shape(layout.sizes),
              format_shape(layout.strides),
              first,
              held};
}

TorchView read_dense(const TorchArchive& archive, const std::vector<const PickleValue*>& arguments, bool untyped) {
  const TorchStorage storage = archive.storage(*arguments[0]);
  TorchView view;
  StridedLayout& layout = view.layout;
  view.dtype = layout.dtype = untyped
                                  ? named_dtype(*arguments[6])
                                  : supported_dtype(storage.type, fmt::format("torch.{}", storage.type->dtype_name));
  const std::uint64_t first = arguments[1]->as_count("its offset");
  layout.sizes = arguments[2]->as_counts("its shape");
  layout.strides = arguments[3]->as_counts("its stride");
  if (layout.strides.size() != layout.sizes.size()) {
    throw Error{Kind::bad_input, "has {} dimensions but {} strides", layout.sizes.size(), layout.strides.size()};
  }
  const std::uint64_t bytes = checked_bytes(layout.dtype, layout.sizes);
  if (bytes == 0) return view;
  check_bounds(layout, first, storage.range.size);
  if (bytes > std::max(storage.range.size, max_expanded_bytes)) {
    throw Error{Kind::bad_input, "expands a storage of {} to {}, and the limit is {}", format_bytes(storage.range.size),
                format_bytes(bytes), format_bytes(max_expanded_bytes)};
  }
  layout.offset = storage.range.offset + stored_bytes(layout.dtype, first);
  for (std::size_t i = 0; i < layout.sizes.size(); ++i) {
    if (layout.sizes[i] == 1) layout.strides[i] = 0;
  }

  const std::size_t metadata = untyped ? 7 : 6;
  if (arguments.size() <= metadata || arguments[metadata]->is(PickleValue::Type::none)) return view;
  if (arguments[metadata]->items.size() > 4) throw Error{Kind::bad_input, "has unknown flags in its metadata"};
  for (const auto& [flag, set] : arguments[metadata]->as_entries("its metadata")) {
    if (flag != "neg" && flag != "conj") throw Error{Kind::bad_input, "has the unknown flag {:?}", flag};
    (flag == "neg" ? view.negated : view.conjugated) = set->as_count("a flag") != 0;
  }
  return view;
}

}  // namespace

bool is_pickled_tensor(const PickleValue& value) {
  return find_rebuilder(value.called()) != nullptr || value.called().starts_with("torch._utils._rebuild_");
}

TorchView read_view(const TorchArchive& archive, const PickleValue& value) {
  PickleValue call{.type = value.type, .callable = value.callable, .arguments = value.arguments};
  std::optional<DType> device_dtype;
  for (int depth = 0; depth < max_wrappers; ++depth) {
    const Rebuilder* rebuilder = find_rebuilder(call.called());
    if (rebuilder == nullptr) throw Error{Kind::bad_input, "is {}, not a known kind of tensor", call.description()};
    if (rebuilder->kind == Rebuild::refused) throw Error{Kind::bad_input, "{}", rebuilder->refusal};
    const auto& arguments = call.arguments->as_sequence("its arguments");
    if (arguments.size() < rebuilder->min_arguments) {
      throw Error{Kind::bad_input, "gives {} only {} arguments", rebuilder->global, arguments.size()};
    }
    if (rebuilder->kind == Rebuild::typed || rebuilder->kind == Rebuild::untyped) {
      TorchView view = read_dense(archive, arguments, rebuilder->kind == Rebuild::untyped);
      view.dtype = device_dtype.value_or(view.dtype);
      return view;
    }
    if (rebuilder->kind == Rebuild::device && !device_dtype) device_dtype = named_dtype(*arguments[1]);
    const bool subclass = rebuilder->kind == Rebuild::subclass;
    call.callable = subclass ? arguments[0] : arguments[0]->callable;
    call.arguments = subclass ? arguments[2] : arguments[0]->arguments;
  }
  throw Error{Kind::bad_input, "is wrapped more than {} times", max_wrappers};
}

Tensor view_tensor(const TorchArchive& archive, const TorchView& view) {
  Tensor tensor = strided_tensor(archive.file(), view.layout);
  if (archive.big_endian()) tensor = byte_swapped(tensor);
  if (view.negated) tensor = negated(tensor);
  if (view.conjugated) tensor = conjugated(tensor);
  return cast(std::move(tensor), view.dtype);
}

std::vector<std::string> inert_globals_of(const TorchArchive& archive) {
  std::vector<std::string> inert;
  for (const std::string_view global : archive.pickle().globals) {
    const bool understood = find_rebuilder(global) != nullptr || torch_element_type(global) != nullptr ||
                            std::ranges::contains(plain_globals, global);
    if (!understood) inert.push_back(one_line(global));
  }
  return inert;
}

}  // namespace slipway
