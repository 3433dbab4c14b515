#include "formats/shard_index.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cctype>
#include <ranges>
#include <set>

#include "base/error.h"
#include "formats/signature.h"

namespace slipway {
namespace {

constexpr std::uint64_t max_index_bytes = 100'000'000;
constexpr std::size_t max_indexed_tensors = 1'000'000;

}  // namespace

bool is_contained_path(std::string_view path) {
  const auto is_name = [](auto part) {
    const std::string_view name{part};
    return !name.empty() && name != "." && name != "..";
  };
  const auto is_control = [](unsigned char letter) { return std::iscntrl(letter) != 0; };
  return !path.empty() && std::ranges::none_of(path, is_control) &&
         std::ranges::all_of(std::views::split(path, '/'), is_name);
}

ShardIndex read_shard_index(const ByteSource& file) {
  require_content(file);
  ShardIndex index{.origin = file.name()};
  const Json document = parse_json(read_all(file, max_index_bytes), index.origin);
  const auto weight_map = document.find("weight_map");
  if (weight_map == document.end() || !weight_map->is_object() || weight_map->empty()) {
    throw Error{Kind::bad_input, "{}: is not an index: it needs a 'weight_map' from tensors to files", index.origin};
  }
  if (weight_map->size() > max_indexed_tensors) {
    throw Error{Kind::bad_input, "{}: lists over {} tensors", index.origin, format_count(max_indexed_tensors)};
  }
  std::set<std::string> shards;
  for (const auto& [name, value] : weight_map->get_ref<const Json::object_t&>()) {
    std::string shard = value.is_string() ? value.get<std::string>() : "";
    if (shard.starts_with("./")) shard.erase(0, 2);
    if (!is_contained_path(shard)) {
      throw Error{Kind::bad_input, "{}: 'weight_map' puts {:?} in {:.200}, which is not a file in the model's folder",
                  index.origin, name, dump_json(value)};
    }
    shards.insert(shard);
    index.shard_of[name] = shard;
  }
  index.shards.assign(shards.begin(), shards.end());
  return index;
}

Checkpoint join_shards(const ShardIndex& index, std::span<const Checkpoint> shards) {
  Checkpoint joined{.origin = index.origin};
  std::map<std::string, std::string> shard_of = index.shard_of;
  std::set<std::string> inert_globals;
  for (const auto& [file, shard] : std::views::zip(index.shards, shards)) {
    for (NamedTensor tensor : shard.tensors) {
      const std::string& home = shard_of.try_emplace(tensor.name, file).first->second;
      if (home != file) {
        joined.consumed.push_back(
            {tensor.name, "dropped", fmt::format("a copy in {}; {} is read instead", file, home)});
        continue;
      }
      if (const auto other = shard_of.find(tensor.same_as); other == shard_of.end() || other->second != file) {
        tensor.same_as.clear();
      }
      joined.tensors.push_back(std::move(tensor));
    }
    joined.format = shard.format;
    joined.consumed.insert(joined.consumed.end(), shard.consumed.begin(), shard.consumed.end());
    inert_globals.insert(shard.inert_globals.begin(), shard.inert_globals.end());
  }
  joined.inert_globals.assign(inert_globals.begin(), inert_globals.end());
  return joined;
}

std::vector<std::string> absent_tensors(const ShardIndex& index, const Checkpoint& joined) {
  std::set<std::string_view> present;
  for (const NamedTensor& tensor : joined.tensors) present.insert(tensor.name);
  std::vector<std::string> absent;
  for (const auto& [name, shard] : index.shard_of) {
    if (!present.contains(name)) absent.push_back(name);
  }
  return absent;
}

}  // namespace slipway
