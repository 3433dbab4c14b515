#include "convert/receipt.h"

#include <nlohmann/json.hpp>

#include <utility>

#include "base/byte_source.h"
#include "base/error.h"
#include "base/receipt_format.h"
#include "tensor/error_meter.h"

namespace slipway {
namespace {

constexpr std::size_t piece_bytes = 64 << 10;

Json file_record_json(const FileRecord& file) {
  return {{"path", file.path}, {"size", file.size}, {"sha256", file.sha256.empty() ? Json{} : Json(file.sha256)}};
}

Json tensor_record_json(const TensorRecord& tensor) {
  Json record{{"name", tensor.name}, {"action", tensor.action}, {"reason", tensor.reason}};
  if (tensor.dtype) {
    record["output"] = tensor.output;
    record["dtype"] = info(*tensor.dtype).name;
  }
  if (const auto error = tensor.error ? tensor.error->result() : std::nullopt) {
    record["error"] = {{"rms", error->rms}, {"relative_rms", error->relative_rms}, {"max_abs", error->max_abs}};
  }
  return record;
}

/// Spells `value` as dump_json does where it lies `depth` levels into a document.
void append_nested(std::string& text, const Json& value, std::size_t depth) {
  for (const char letter : dump_json(value, 2)) {
    text += letter;
    if (letter == '\n') text.append(2 * depth, ' ');
  }
}

}  // namespace

void write_receipt(const Receipt& receipt, const std::function<void(std::string_view)>& append) {
  std::string text;
  const auto add_field = [&](std::string_view name, const Json& value) {
    text += fmt::format("{}\n  \"{}\": ", text.empty() ? '{' : ',', name);
    append_nested(text, value, 1);
  };
  const auto add_list = [&](std::string_view name, const auto& records, const auto& record_json) {
    text += fmt::format(",\n  \"{}\": [", name);
    for (const auto& record : records) {
      if (text.size() > piece_bytes) append(std::exchange(text, {}));
      text += &record == records.data() ? "\n    " : ",\n    ";
      append_nested(text, record_json(record), 2);
    }
    text += records.empty() ? "]" : "\n  ]";
  };
  add_field("format_version", receipt_version);
  add_field("target", receipt.target);
  add_field("bits_per_weight", or_null(receipt.bits_per_weight));
  add_field("notes", receipt.notes);
  add_field("choice", receipt.choice ? *receipt.choice : Json{});
  add_list("files", receipt.files, file_record_json);
  add_list("tensors", receipt.tensors, tensor_record_json);
  add_field("verification", receipt.verification ? *receipt.verification : Json{});
  append(text + "\n}\n");
}

Json read_receipt(const std::filesystem::path& path) {
  const auto receipt = std::make_shared<Json>(parse_json(read_all(*open_file(path)), path.native()));
  const Field root{path, receipt};
  refuse_newer_receipt(root, path.native());
  root["format_version"].integer(1, receipt_version);
  return std::move(*receipt);
}

}  // namespace slipway
