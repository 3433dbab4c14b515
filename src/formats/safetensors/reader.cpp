#include "formats/safetensors/reader.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <bit>

#include "base/error_context.h"
#include "formats/safetensors/layout.h"
#include "formats/safetensors/types.h"
#include "formats/signature.h"

namespace slipway {
namespace {

static_assert(std::endian::native == std::endian::little, "weights are read and written as they lie in memory");

constexpr std::uint64_t max_header_bytes = max_safetensors_header_bytes;
constexpr std::size_t max_safetensors_dimensions = 64;

DType read_dtype(const Json& entry) {
  const auto field = entry.find("dtype");
  if (field == entry.end() || !field->is_string()) throw Error{Kind::bad_input, "'dtype' must be a string"};
  const auto& text = field->get_ref<const std::string&>();
  for (const auto& [name, dtype] : safetensors_types) {
    if (text == name) return dtype;
  }
  throw Error{Kind::bad_input, "the dtype {:?} is not supported", text};
}

Shape read_numbers(const Json& entry, std::string_view key) {
  const auto field = entry.find(key);
  if (field == entry.end() || !field->is_array() || !std::ranges::all_of(*field, &Json::is_number_unsigned)) {
    throw Error{Kind::bad_input, "'{}' must be a list of whole numbers from 0 up", key};
  }
  return field->get<Shape>();
}

SafetensorsLayout::Entry read_entry(const std::string& name, const Json& entry) {
  const Shape offsets = read_numbers(entry, "data_offsets");
  if (offsets.size() != 2) throw Error{Kind::bad_input, "'data_offsets' must hold two numbers"};
  const DType dtype = read_dtype(entry);
  Shape shape = read_numbers(entry, "shape");
  if (shape.size() > max_safetensors_dimensions) {
    throw Error{Kind::bad_input, "has {} dimensions, and the limit is {}", shape.size(), max_safetensors_dimensions};
  }
  if (dtype == DType::f4_x2) {
    if (shape.empty() || shape.back() % 2 != 0) throw Error{Kind::bad_input, "F4 needs an even last dimension"};
    shape.back() /= 2;
  }
  return {name, dtype, std::move(shape), offsets[0], offsets[1]};
}

SafetensorsLayout read_layout(const Json& header, std::uint64_t data_bytes) {
  if (!header.is_object()) throw Error{Kind::bad_input, "the header must be a JSON object"};
  if (header.size() - header.count("__metadata__") > max_safetensors_tensors) {
    throw Error{Kind::bad_input, "has over {} tensors; save the model in shards",
                format_count(max_safetensors_tensors)};
  }
  std::vector<SafetensorsLayout::Entry> entries;
  for (const auto& member : header.get_ref<const Json::object_t&>()) {
    if (member.first == "__metadata__") continue;
    entries.push_back(
        within(fmt::format("tensor {:?}", member.first), [&] { return read_entry(member.first, member.second); }));
  }
  return {std::move(entries), data_bytes};
}

std::string read_json_header(const ByteSource& file) {
  require_content(file);
  std::uint64_t size = 0;
  if (file.size() >= sizeof size) file.read_at(0, std::as_writable_bytes(std::span{&size, 1}));
  if (size > max_header_bytes) {
    throw Error{Kind::bad_input, "{}: is not a safetensors file: its header would be {}, and the limit is {}",
                file.name(), format_bytes(size), format_bytes(max_header_bytes)};
  }
  if (file.size() < sizeof size + size) {
    throw Error{Kind::bad_input,
                "{}: ends after {} bytes, inside its header; the file is truncated, so download it again", file.name(),
                file.size()};
  }
  std::string header(size, '\0');
  file.read_at(sizeof size, std::as_writable_bytes(std::span{header}));
  return header;
}

}  // namespace

std::vector<NamedTensor> read_safetensors(const SharedBytes& file) {
  const std::string text = read_json_header(*file);
  const Json header = parse_json(text, file->name() + ": the safetensors header");
  const std::uint64_t data_start = sizeof(std::uint64_t) + text.size();
  const SafetensorsLayout layout = within(file->name(), [&] { return read_layout(header, file->size() - data_start); });
  std::vector<NamedTensor> tensors;
  for (const auto& entry : layout.entries()) {
    tensors.push_back({entry.name, stored_tensor(file, data_start + entry.begin, entry.dtype, entry.shape)});
  }
  return tensors;
}

bool has_safetensors_metadata(const ByteSource& file, const std::string& key) {
  const Json header = parse_json(read_json_header(file), file.name());
  const auto metadata = header.find("__metadata__");
  return metadata != header.end() && metadata->contains(key);
}

}  // namespace slipway
