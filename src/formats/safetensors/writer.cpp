#include "formats/safetensors/writer.h"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <bit>
#include <functional>
#include <map>
#include <ranges>
#include <set>
#include <utility>

#include "base/arithmetic.h"
#include "base/error_context.h"
#include "formats/safetensors/types.h"

namespace slipway {
namespace {

using Shard = std::vector<const NamedTensor*>;
using GroupView = std::span<const NamedTensor>;

const SafetensorsType* type_of(const NamedTensor& named) {
  const auto* type = std::ranges::find(safetensors_types, named.tensor.dtype(), &SafetensorsType::dtype);
  if (type == std::end(safetensors_types)) throw std::logic_error{"safetensors cannot hold a quantized tensor"};
  return type;
}

void check_storable(std::span<const GroupView> groups) {
  if (groups.empty()) throw Error{Kind::bad_input, "holds no tensors"};
  std::set<std::string_view> seen;
  std::uint64_t bytes = 0;
  for (const auto& [name, tensor, same_as] : std::views::join(groups)) {
    const auto refuse = [&](std::string_view cause) {
      throw Error{Kind::bad_input, "tensor {:?} cannot be stored in safetensors: {}", name, cause};
    };
    if (name == "__metadata__") refuse("its name is reserved");
    if (parse_json(dump_json(name), "a name") != name) refuse("its name is not UTF-8");
    if (!seen.insert(name).second) refuse("another has the same name");
    if (tensor.dtype() == DType::f4_x2 && tensor.shape().empty()) refuse("a pair of float4 codes needs a dimension");
    bytes += tensor.bytes();
    if (bytes >= std::uint64_t{1} << 62) refuse("with it the model is too large to be real");
  }
}

/// Greedy, in the source's order. A group above the limit gets a shard of its own, ahead of the one being filled.
std::vector<Shard> pack(std::span<const GroupView> groups, std::uint64_t max_shard_bytes) {
  std::vector<Shard> shards;
  Shard open;
  std::uint64_t open_bytes = 0;
  for (const GroupView group : groups) {
    Shard members;
    std::uint64_t bytes = 0;
    for (const NamedTensor& named : group) {
      members.push_back(&named);
      bytes += named.tensor.bytes();
    }
    if (bytes > max_shard_bytes) {
      shards.push_back(std::move(members));
      continue;
    }
    if (open_bytes + bytes > max_shard_bytes) {
      shards.push_back(std::exchange(open, {}));
      open_bytes = 0;
    }
    open.insert(open.end(), members.begin(), members.end());
    open_bytes += bytes;
  }
  if (!open.empty()) shards.push_back(std::move(open));
  return shards;
}

void sort_as_library(Shard& shard) {
  std::ranges::sort(shard, {},
                    [](const NamedTensor* named) { return std::pair{type_of(*named), std::string_view{named->name}}; });
}

/// Sizes that are multiples of 8 come first, then those of 4 and 2, which starts each tensor at a multiple of its
/// type's.
void sort_for_alignment(Shard& shard) {
  std::ranges::stable_sort(shard, std::greater{},
                           [](const NamedTensor* named) { return std::countr_zero(named->tensor.bytes() | 8); });
}

std::string header_entry(const NamedTensor& named, std::uint64_t offset) {
  Shape shape = named.tensor.shape();
  if (named.tensor.dtype() == DType::f4_x2) shape.back() *= 2;
  return fmt::format(R"({}:{{"dtype":"{}","shape":[{}],"data_offsets":[{},{}]}})", dump_json(named.name),
                     type_of(named)->name, fmt::join(shape, ","), offset, offset + named.tensor.bytes());
}

FilePlan plan_shard(const Shard& shard, std::string_view origin) {
  if (shard.size() > max_safetensors_tensors) {
    throw Error{Kind::bad_input, "{}: a shard would have over {} tensors; lower --max-shard-size", origin,
                format_count(max_safetensors_tensors)};
  }
  FilePlan plan;
  plan.tensors.reserve(shard.size());
  std::string json = R"({"__metadata__":{"format":"pt"})";
  for (const NamedTensor* named : shard) {
    json += ',' + header_entry(*named, plan.size);
    plan.tensors.push_back({fmt::format("{}: tensor {:?}", origin, named->name), named->tensor, plan.size});
    plan.size += named->tensor.bytes();
  }
  json += '}';
  const std::uint64_t json_bytes = round_up(json.size(), sizeof json_bytes);
  if (json_bytes > max_safetensors_header_bytes) {
    throw Error{Kind::bad_input, "{}: a shard's header would be {}, and the limit is {}; lower --max-shard-size",
                origin, format_bytes(json_bytes), format_bytes(max_safetensors_header_bytes)};
  }
  json.resize(json_bytes, ' ');
  plan.put_header_first(std::string{reinterpret_cast<const char*>(&json_bytes), sizeof json_bytes} + json);
  return plan;
}

/// As transformers prints it: sorted, and indented by two.
FilePlan plan_index(const std::map<std::string_view, std::string>& file_of, std::uint64_t tensor_bytes) {
  Json::object_t weight_map;
  for (const auto& [name, file] : file_of) weight_map.Container::emplace_back(name, file);
  const Json index{{"metadata", {{"total_size", tensor_bytes}}}, {"weight_map", std::move(weight_map)}};
  FilePlan plan;
  plan.put_header_first(dump_json(index, 2) + '\n');
  return plan;
}

std::vector<PlannedFile> plan_shards(std::span<const GroupView> groups, std::uint64_t max_shard_bytes,
                                     std::string_view origin, void (*sort)(Shard&)) {
  within(origin, [&] { check_storable(groups); });
  std::vector<Shard> shards = pack(groups, max_shard_bytes);
  std::ranges::for_each(shards, sort);
  std::vector<PlannedFile> files;
  if (shards.size() == 1) {
    files.push_back({"model.safetensors", plan_shard(shards.front(), origin)});
    return files;
  }

  std::map<std::string_view, std::string> file_of;
  std::uint64_t tensor_bytes = 0;
  for (const Shard& shard : shards) {
    const std::string name = fmt::format("model-{:05}-of-{:05}.safetensors", files.size() + 1, shards.size());
    files.push_back({name, plan_shard(shard, origin)});
    for (const NamedTensor* named : shard) {
      file_of[named->name] = name;
      tensor_bytes += named->tensor.bytes();
    }
  }
  files.push_back({"model.safetensors.index.json", plan_index(file_of, tensor_bytes)});
  return files;
}

}  // namespace

std::vector<PlannedFile> plan_safetensors(std::span<const NamedTensor> tensors, std::uint64_t max_shard_bytes,
                                          std::string_view origin) {
  std::vector<GroupView> groups;
  groups.reserve(tensors.size());
  for (const NamedTensor& named : tensors) groups.emplace_back(&named, 1);
  return plan_shards(groups, max_shard_bytes, origin, sort_as_library);
}

std::vector<PlannedFile> plan_grouped_safetensors(std::span<const TensorGroup> groups, std::uint64_t max_shard_bytes,
                                                  std::string_view origin) {
  return plan_shards(std::vector<GroupView>(groups.begin(), groups.end()), max_shard_bytes, origin, sort_for_alignment);
}

}  // namespace slipway
