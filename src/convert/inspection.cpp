#include "convert/inspection.h"

#include <nlohmann/json.hpp>

#include "base/error_context.h"
#include "convert/source.h"
#include "formats/gguf/header.h"
#include "formats/gguf/reader.h"
#include "formats/signature.h"
#include "model/model.h"

namespace slipway {
namespace {

std::uint64_t count_values(const Shape& shape) { return checked_bytes(DType::u8, shape); }

Inspection list_gguf(const ByteSource& file) {
  GgufHeader header = read_gguf_header(file);
  Inspection inspection{
      "gguf", within(file.name(), [&] { return take<std::string>(header.metadata, "general.architecture"); })};
  for (const GgufTensor& tensor : header.tensors) {
    inspection.tensors.push_back({tensor.name, std::string{tensor.type.name}, tensor.shape, tensor.bytes});
  }
  return inspection;
}

Inspection list_checkpoint(const Checkpoint& checkpoint) {
  Inspection inspection{checkpoint.format};
  if (checkpoint.config) {
    const auto type = checkpoint.config->find("model_type");
    if (type != checkpoint.config->end() && type->is_string()) inspection.architecture = type->get<std::string>();
  }
  for (const auto& [name, tensor, same_as] : checkpoint.tensors) {
    inspection.tensors.push_back({name, std::string{info(tensor.dtype()).name}, tensor.shape(), tensor.bytes()});
  }
  return inspection;
}

/// Adds the totals, and the spec of the checkpoint that `open` gives or else the reason that there is none.
Inspection completed(Inspection inspection, const auto& open) {
  for (const StoredTensor& tensor : inspection.tensors) {
    inspection.parameters += count_values(tensor.shape);
    inspection.bytes += tensor.bytes;
  }
  try {
    const Checkpoint checkpoint = open();
    const Model model = bind_model(checkpoint);
    inspection.spec = model.spec;
    for (std::size_t i = 0; i < model.uses.size(); ++i) {
      if (!model.uses[i].slot) inspection.parameters -= checkpoint.tensors[i].tensor.values();
    }
  } catch (const Error& error) {
    if (error.kind() != Kind::bad_input) throw;
    inspection.why_unsupported = error.what();
  }
  return inspection;
}

}  // namespace

Inspection inspect(const std::string& source) {
  const std::filesystem::path path = locate_source(source, Fetch::model);
  const SharedBytes weights = open_file(find_weights(path));
  if (read_signature(*weights) == Signature::gguf) {
    return completed(list_gguf(*weights), [&] { return read_gguf(weights); });
  }
  Checkpoint checkpoint = open_checkpoint(path);
  return completed(list_checkpoint(checkpoint), [&] { return checkpoint; });
}

Json inspection_json(const Inspection& inspection) {
  Json tensors = Json::array();
  for (const StoredTensor& tensor : inspection.tensors) {
    tensors.push_back({{"name", tensor.name}, {"dtype", tensor.dtype}, {"shape", tensor.shape}});
  }
  return {{"format", inspection.format},
          {"architecture", inspection.architecture ? Json(*inspection.architecture) : Json{}},
          {"parameters", inspection.parameters},
          {"bytes", inspection.bytes},
          {"supported", inspection.spec.has_value()},
          {"why_unsupported", inspection.spec ? Json{} : Json(inspection.why_unsupported)},
          {"tensors", std::move(tensors)}};
}

}  // namespace slipway
