#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "tensor/dtype.h"

namespace slipway {

class ErrorMeter;

struct FileRecord {
  std::string path;  ///< Relative to the receipt's folder.
  std::uint64_t size = 0;
  std::string sha256;  ///< Empty in a dry run.
};

/// What became of one tensor of the source.
struct TensorRecord {
  std::string name;
  std::string action;  ///< "written", "merged" or "dropped"
  std::string reason;
  std::string output;          ///< Its name in the artifact, if it is there.
  std::optional<DType> dtype;  ///< And its type.
  /// If it is quantized: what that cost, once it has been written. Tensors that are fused into one share a meter.
  std::shared_ptr<const ErrorMeter> error;
};

/// The account of a conversion. It holds no time and no local path, so the same input gives the same receipt.
struct Receipt {
  std::string target;
  std::vector<FileRecord> files;  ///< The weights come first.
  std::vector<TensorRecord> tensors;
  std::optional<double> bits_per_weight;     ///< Of a quantized target: all tensors' bits over the model's parameters.
  std::vector<std::string> notes;            ///< What the user should know of the result, a sentence each.
  std::shared_ptr<const Json> choice;        ///< For gguf:auto, the table that the target was chosen from.
  std::shared_ptr<const Json> verification;  ///< Null until the artifact has been compared with its source.
};

/// Gives `append` the receipt's JSON text piece by piece, since as one document it can outgrow all else in memory.
void write_receipt(const Receipt& receipt, const std::function<void(std::string_view)>& append);

/// Throws bad_input if the file is not a receipt of a version that this program knows.
Json read_receipt(const std::filesystem::path& path);

}  // namespace slipway
