#pragma once

#include <string>
#include <vector>

#include "formats/torch/archive.h"
#include "formats/torch/strided.h"

namespace slipway {

/// An expanded view repeats a few stored elements, so a tiny file could otherwise ask for endless work.
inline constexpr std::uint64_t max_expanded_bytes = std::uint64_t{16} << 30;

/// A tensor as torch.save records it. Two that are equal, and come from one file, are the same tensor.
struct TorchView {
  StridedLayout layout;
  bool negated = false;
  bool conjugated = false;
  DType dtype{};  ///< Differs from the layout's for some tensors that were saved from an accelerator.

  auto operator<=>(const TorchView&) const = default;
};

/// True of a call that would make a tensor, even of a kind that read_view refuses.
bool is_pickled_tensor(const PickleValue& value);

/// Throws bad_input unless `value` is a dense tensor of a known dtype with every element inside its storage.
TorchView read_view(const TorchArchive& archive, const PickleValue& value);

/// The result does not depend on `archive` staying alive.
Tensor view_tensor(const TorchArchive& archive, const TorchView& view);

/// The globals that the pickle names, other than those that describe tensors and plain containers. Sorted.
std::vector<std::string> inert_globals_of(const TorchArchive& archive);

}  // namespace slipway
