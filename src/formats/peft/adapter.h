#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tensor/checkpoint.h"

namespace slipway {

inline constexpr std::string_view adapter_config_name = "adapter_config.json";
/// The first of these that a folder holds is read.
inline constexpr std::string_view adapter_weights_names[] = {"adapter_model.safetensors", "adapter_model.bin"};

/// weight += scale * up x down, where `down` is [rank, inputs] and `up` is [outputs, rank].
struct LowRankUpdate {
  Tensor down;
  Tensor up;
  float scale = 1;
  bool embedding = false;           ///< The weight is [inputs, outputs], whatever the architecture.
  std::optional<Tensor> magnitude;  ///< DoRA: the length that each output's weights are then given.
};

/// bias += scale * values
struct BiasUpdate {
  Tensor values;
  float scale = 1;
};

/// Row i of `values` takes the place of row `rows[i]`.
struct RowUpdate {
  Tensor values;
  std::vector<std::size_t> rows;
};

/// What an adapter does to one tensor of its base, in the order of the members.
struct TensorUpdate {
  std::vector<std::string> keys;  ///< The adapter's tensors that this is made of.
  std::optional<Tensor> replacement;
  bool own_copy = false;  ///< The replacement was trained apart from any tensor that the base ties to this one.
  std::optional<RowUpdate> rows;
  std::optional<LowRankUpdate> low_rank;
  std::optional<BiasUpdate> bias;
};

/// A PEFT LoRA adapter, checked as far as it can be without its base. Making one reads headers only.
struct Adapter {
  std::string origin;
  std::string base_model;     ///< A Hub name or a path, as training recorded it. Empty if it did not.
  std::string base_revision;  ///< Empty for the default branch.
  bool fan_in_fan_out = false;
  std::map<std::string, TensorUpdate> updates;  ///< By the name of the base's tensor.
  std::vector<ConsumedTensor> dropped;
  SideFiles files;  ///< The tokenizer, chat templates and generation config saved with it.
  std::vector<std::string> inert_globals;
  std::vector<std::filesystem::path> inputs;
};

using FileOpener = std::function<SharedBytes(const std::filesystem::path&)>;

/// `path` is the folder, or one of the adapter's files. Throws bad_input for anything that a merge would get wrong.
Adapter read_adapter(const std::filesystem::path& path, const FileOpener& open);

}  // namespace slipway
