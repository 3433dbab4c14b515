#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "formats/gguf/conventions.h"

/// Which type each tensor of a file gets. A mix is known by its main type: q4_k stands for llama.cpp's Q4_K_M.
namespace slipway {

/// llama.cpp's number for a file of this mix.
std::int64_t gguf_file_type(DType main);

struct GgufTensorType {
  DType dtype;
  DType intended;  ///< Differs if the rows are not whole blocks of it.
  std::string reason;
  std::vector<float> importance;  ///< Of each column, for a q6_k head whose input has outliers. Otherwise empty.
};

/// Reads no values but the final norm's.
GgufTensorType choose_gguf_type(const Model& model, const GgufModelTensor& tensor, DType main);

}  // namespace slipway
