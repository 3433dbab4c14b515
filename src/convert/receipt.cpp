#include "convert/receipt.h"

#include <nlohmann/json.hpp>

#include "base/byte_source.h"
#include "base/error.h"
#include "tensor/error_meter.h"

namespace slipway {
namespace {

constexpr int format_version = 1;

}  // namespace

Json receipt_json(const Receipt& receipt) {
  Json files = Json::array();
  for (const FileRecord& file : receipt.files) {
    const Json digest = file.sha256.empty() ? Json{} : Json(file.sha256);
    files.push_back({{"path", file.path}, {"size", file.size}, {"sha256", digest}});
  }
  Json tensors = Json::array();
  for (const TensorRecord& tensor : receipt.tensors) {
    Json record{{"name", tensor.name}, {"action", tensor.action}, {"reason", tensor.reason}};
    if (tensor.dtype) {
      record["output"] = tensor.output;
      record["dtype"] = info(*tensor.dtype).name;
    }
    if (const auto error = tensor.error ? tensor.error->result() : std::nullopt) {
      record["error"] = {{"rms", error->rms}, {"relative_rms", error->relative_rms}, {"max_abs", error->max_abs}};
    }
    tensors.push_back(std::move(record));
  }
  return {{"format_version", format_version},
          {"target", receipt.target},
          {"bits_per_weight", receipt.bits_per_weight ? Json(*receipt.bits_per_weight) : Json{}},
          {"notes", receipt.notes},
          {"files", std::move(files)},
          {"tensors", std::move(tensors)},
          {"verification", receipt.verification ? *receipt.verification : Json{}}};
}

Json read_receipt(const std::filesystem::path& path) {
  Json receipt = parse_json(read_all(*open_file(path)), path.native());
  const auto version = receipt.find("format_version");
  if (version == receipt.end() || *version != format_version) {
    throw Error{Kind::bad_input, "{}: is not a receipt of format version {}; a newer Slipway may have written it", path,
                format_version};
  }
  return receipt;
}

}  // namespace slipway
