#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "formats/gguf/metadata.h"
#include "formats/gguf/types.h"
#include "tensor/tensor.h"

namespace slipway {

struct GgufTensor {
  std::string name;
  GgmlType type;
  Shape shape;               ///< Rows first, which is the reverse of the file's order.
  std::uint64_t offset = 0;  ///< From the start of the data.
  std::uint64_t bytes = 0;
};

/// A GGUF file as it is stored, whatever its architecture.
struct GgufHeader {
  GgufMetadata metadata;
  std::vector<GgufTensor> tensors;
  std::uint64_t data_start = 0;  ///< Set by reading.
};

/// Checks every length, and that the tensors lie apart and inside the file. Throws bad_input, naming the file.
GgufHeader read_gguf_header(const ByteSource& file);

/// All that comes before the data, padding included.
std::string encode_gguf_header(const GgufHeader& header);

}  // namespace slipway
