#include "formats/gguf/reader.h"

#include <nlohmann/json.hpp>

#include <utility>

#include "base/error_context.h"
#include "formats/gguf/conventions.h"
#include "formats/gguf/header.h"
#include "formats/gguf/spec_keys.h"
#include "formats/gguf/vocabulary_keys.h"
#include "model/config.h"
#include "tensor/transforms.h"

namespace slipway {
namespace {

void add_file(Checkpoint& checkpoint, const std::string& name, std::string content) {
  checkpoint.files[name] = bytes_in_memory(fmt::format("{} ({})", checkpoint.origin, name), std::move(content));
}

Checkpoint take_side_files(const ByteSource& file, GgufMetadata& metadata) {
  Checkpoint checkpoint{.origin = file.name(), .format = "gguf", .files = tokenizer_files(take_vocabulary(metadata))};
  if (auto source = take<std::string>(metadata, gguf_chat_template_key)) {
    add_file(checkpoint, "chat_template.jinja", *std::move(source));
  }
  return checkpoint;
}

std::vector<NamedTensor> stored_tensors(const SharedBytes& file, const GgufHeader& header) {
  std::vector<NamedTensor> tensors;
  for (const GgufTensor& stored : header.tensors) {
    const std::optional<DType> dtype = dtype_named(stored.type.name);
    if (!dtype) {
      throw Error{Kind::bad_input,
                  "tensor {:?} is {}, which is not supported; use a file of f32, f16, bf16, q8_0, q4_0, q4_1, q5_0, "
                  "q5_1 or q2_k to q6_k",
                  stored.name, stored.type.name};
    }
    const Tensor tensor = stored_tensor(file, header.data_start + stored.offset, *dtype, stored.shape);
    // A vector's values are sliced and reordered one by one, which blocks do not allow.
    const bool vector_of_blocks = stored.shape.size() == 1 && stored.type.block_values > 1;
    tensors.push_back({stored.name, vector_of_blocks ? cast(tensor, DType::f32) : tensor});
  }
  return tensors;
}

/// Without these keys transformers would use the family's default tokens, which may not even be in the vocabulary.
void add_special_tokens(const GgufMetadata& metadata, Json& config) {
  constexpr std::pair<const char*, const char*> keys[] = {{"bos_token_id", "tokenizer.ggml.bos_token_id"},
                                                          {"eos_token_id", "tokenizer.ggml.eos_token_id"},
                                                          {"pad_token_id", "tokenizer.ggml.padding_token_id"}};
  for (const auto& [config_key, gguf_key] : keys) {
    const auto found = metadata.find(gguf_key);
    const auto* id = found == metadata.end() ? nullptr : std::get_if<std::int64_t>(&found->second);
    config[config_key] = id == nullptr ? Json() : Json(*id);
  }
}

Checkpoint read_model(const SharedBytes& file, GgufHeader& header) {
  if (take<std::int64_t>(header.metadata, "split.count").value_or(1) > 1) {
    throw Error{Kind::bad_input, "is one part of a split GGUF; join the parts with `llama-gguf-split --merge`"};
  }
  const Architecture& architecture = take_architecture(header.metadata);
  std::vector<NamedTensor> tensors = stored_tensors(file, header);
  // Going through the config holds the metadata to the same checks as config.json.
  const auto config = std::make_shared<Json>(write_config(take_spec(architecture, header.metadata, tensors)));
  const ModelSpec spec = read_config(*config);
  const Model model = bind_gguf_tensors(spec, std::move(tensors));

  add_special_tokens(header.metadata, *config);
  Checkpoint checkpoint = take_side_files(*file, header.metadata);
  for (const ExpectedTensor& expected : expected_tensors(spec, architecture.naming)) {
    checkpoint.tensors.push_back({expected.name, assemble(model, expected)});
  }
  checkpoint.config = config;
  add_file(checkpoint, "config.json", dump_json(*config, 2) + '\n');
  return checkpoint;
}

}  // namespace

Checkpoint read_gguf(const SharedBytes& file) {
  GgufHeader header = read_gguf_header(*file);
  return within(file->name(), [&] { return read_model(file, header); });
}

Checkpoint read_gguf_side_files(const SharedBytes& file) {
  GgufHeader header = read_gguf_header(*file);
  return within(file->name(), [&] { return take_side_files(*file, header.metadata); });
}

}  // namespace slipway
