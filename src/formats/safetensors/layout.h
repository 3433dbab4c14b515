#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "tensor/tensor.h"

namespace slipway {

/// Where the tensors of a safetensors file lie. It can only be built through its check.
class SafetensorsLayout {
 public:
  struct Entry {
    std::string name;
    DType dtype;
    Shape shape;
    std::uint64_t begin = 0;  ///< From the start of the data.
    std::uint64_t end = 0;
  };

  /// Throws bad_input unless each range has its tensor's size and together they cover the data exactly.
  SafetensorsLayout(std::vector<Entry> entries, std::uint64_t data_bytes);

  /// In file order.
  std::span<const Entry> entries() const { return entries_; }

 private:
  std::vector<Entry> entries_;
};

}  // namespace slipway
