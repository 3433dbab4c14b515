#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/file.h"
#include "base/progress.h"
#include "tensor/tensor.h"

namespace slipway {

struct PlacedTensor {
  std::string label;  ///< What an error in its values calls it.
  Tensor tensor;
  std::uint64_t offset = 0;
};

/// A weights file with every offset fixed and no value read yet. Gaps between its parts are zeros.
struct FilePlan {
  std::string header;
  std::vector<PlacedTensor> tensors;  ///< In file order.
  std::uint64_t size = 0;

  /// Sets the header of a plan whose offsets and size were counted without it.
  void put_header_first(std::string bytes);
};

struct PlannedFile {
  std::string name;
  FilePlan content;
};

/// Streams the plan into `out` and returns its SHA-256. Up to `threads` workers compute small chunks ahead, while the
/// calling thread writes them in order and one more hashes them. So memory does not grow with any tensor, and neither
/// the bytes nor the first error depend on the number of threads.
std::string write_planned_file(const FilePlan& plan, File& out, std::size_t threads, Progress& progress);

}  // namespace slipway
