#include "formats/safetensors/reader.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <bit>
#include <map>
#include <set>

#include "base/error_context.h"
#include "formats/safetensors/layout.h"
#include "formats/safetensors/types.h"
#include "formats/signature.h"

namespace slipway {
namespace {

static_assert(std::endian::native == std::endian::little, "weights are read and written as they lie in memory");

constexpr std::uint64_t max_header_bytes = max_safetensors_header_bytes;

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
  if (dtype == DType::f4_x2) {
    if (shape.empty() || shape.back() % 2 != 0) throw Error{Kind::bad_input, "F4 needs an even last dimension"};
    shape.back() /= 2;
  }
  return {name, dtype, std::move(shape), offsets[0], offsets[1]};
}

SafetensorsLayout read_layout(const Json& header, std::uint64_t data_bytes) {
  if (!header.is_object()) throw Error{Kind::bad_input, "the header must be a JSON object"};
  std::vector<SafetensorsLayout::Entry> entries;
  for (const auto& member : header.get_ref<const Json::object_t&>()) {
    if (member.first == "__metadata__") continue;
    entries.push_back(
        within(fmt::format("tensor {:?}", member.first), [&] { return read_entry(member.first, member.second); }));
  }
  return {std::move(entries), data_bytes};
}

std::string read_header(const ByteSource& file) {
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

/// Judged by its spelling, so that a shard may still be a symbolic link, as in the Hub cache.
bool stays_in_folder(const std::filesystem::path& path) {
  return !path.empty() && path.is_relative() && !path.native().contains('\0') && !std::ranges::contains(path, "..");
}

std::map<std::string, std::string> read_weight_map(const std::filesystem::path& path) {
  const SharedBytes file = open_file(path);
  require_content(*file);
  const Json index = parse_json(read_all(*file, max_header_bytes), path.native());
  const auto weight_map = index.find("weight_map");
  if (weight_map == index.end() || !weight_map->is_object() || weight_map->empty()) {
    throw Error{Kind::bad_input, "{}: is not a safetensors index: it needs a 'weight_map' from tensors to files", path};
  }
  std::map<std::string, std::string> shard_of;
  for (const auto& [name, shard] : weight_map->get_ref<const Json::object_t&>()) {
    if (!shard.is_string() || !stays_in_folder(shard.get<std::string>())) {
      throw Error{Kind::bad_input, "{}: tensor {:?} is mapped to {:.200}, which is not a file in the model's folder",
                  path, name, dump_json(shard)};
    }
    shard_of[name] = shard.get<std::string>();
  }
  return shard_of;
}

}  // namespace

std::vector<NamedTensor> read_safetensors(const SharedBytes& file) {
  const std::string text = read_header(*file);
  const Json header = parse_json(text, file->name() + ": the safetensors header");
  const std::uint64_t data_start = sizeof(std::uint64_t) + text.size();
  const SafetensorsLayout layout = within(file->name(), [&] { return read_layout(header, file->size() - data_start); });
  std::vector<NamedTensor> tensors;
  for (const auto& entry : layout.entries()) {
    tensors.push_back({entry.name, stored_tensor(file, data_start + entry.begin, entry.dtype, entry.shape)});
  }
  return tensors;
}

std::vector<NamedTensor> read_safetensors_index(const std::filesystem::path& index) {
  std::map<std::string, std::string> shard_of = read_weight_map(index);
  std::set<std::string> shards;
  for (const auto& [name, shard] : shard_of) shards.insert(shard);

  std::vector<std::string> missing;
  for (const std::string& shard : shards) {
    std::error_code ignored;
    if (!std::filesystem::exists(index.parent_path() / shard, ignored)) missing.push_back(shard);
  }
  if (!missing.empty()) {
    throw Error{Kind::not_found,
                "{}: names shards that are missing: {}; download them, or remove the index if it is stale", index,
                format_list(missing)};
  }

  std::vector<NamedTensor> tensors;
  for (const std::string& shard : shards) {
    for (NamedTensor& tensor : read_safetensors(open_file(index.parent_path() / shard))) {
      if (shard_of.try_emplace(tensor.name, shard).first->second == shard) tensors.push_back(std::move(tensor));
    }
  }
  return tensors;
}

}  // namespace slipway
