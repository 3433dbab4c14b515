#pragma once

#include <optional>
#include <string_view>

#include "tensor/dtype.h"

namespace slipway {

struct TorchElementType {
  std::string_view dtype_name;     ///< As in torch.float32.
  std::string_view storage_class;  ///< Empty where torch.save uses an untyped storage.
  std::size_t bytes;
  std::optional<DType> dtype;  ///< Empty if safetensors cannot hold it.
};

/// For a global that is a dtype or a storage class: "torch.float32", "torch.FloatStorage". Otherwise null.
const TorchElementType* torch_element_type(std::string_view global);

}  // namespace slipway
