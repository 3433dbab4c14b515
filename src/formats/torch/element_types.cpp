#include "formats/torch/element_types.h"

#include <algorithm>

namespace slipway {
namespace {

constexpr TorchElementType element_types[] = {
    {"float64", "DoubleStorage", 8, DType::f64},
    {"float32", "FloatStorage", 4, DType::f32},
    {"float16", "HalfStorage", 2, DType::f16},
    {"bfloat16", "BFloat16Storage", 2, DType::bf16},
    {"float8_e4m3fn", "", 1, DType::f8_e4m3},
    {"float8_e5m2", "", 1, DType::f8_e5m2},
    {"float8_e4m3fnuz", "", 1, DType::f8_e4m3fnuz},
    {"float8_e5m2fnuz", "", 1, DType::f8_e5m2fnuz},
    {"float8_e8m0fnu", "", 1, DType::f8_e8m0},
    {"float4_e2m1fn_x2", "", 1, DType::f4_x2},
    {"complex64", "ComplexFloatStorage", 8, DType::c64},
    {"int64", "LongStorage", 8, DType::i64},
    {"int32", "IntStorage", 4, DType::i32},
    {"int16", "ShortStorage", 2, DType::i16},
    {"int8", "CharStorage", 1, DType::i8},
    {"uint64", "", 8, DType::u64},
    {"uint32", "", 4, DType::u32},
    {"uint16", "", 2, DType::u16},
    {"uint8", "ByteStorage", 1, DType::u8},
    {"uint8", "UntypedStorage", 1, DType::u8},
    {"bool", "BoolStorage", 1, DType::boolean},
    {"complex128", "ComplexDoubleStorage", 16},
    {"qint8", "QInt8Storage", 1},
    {"qint32", "QInt32Storage", 4},
    {"quint8", "QUInt8Storage", 1},
    {"quint4x2", "QUInt4x2Storage", 1},
    {"quint2x4", "QUInt2x4Storage", 1},
};

}  // namespace

const TorchElementType* torch_element_type(std::string_view global) {
  // Storage classes are also in torch.cuda and torch.storage.
  const std::string_view name = global.substr(global.rfind('.') + 1);
  if (!global.starts_with("torch.") || name.empty()) return nullptr;
  const auto* found = std::ranges::find_if(element_types, [&](const TorchElementType& type) {
    return type.dtype_name == name || type.storage_class == name;
  });
  return found == std::end(element_types) ? nullptr : found;
}

}  // namespace slipway
