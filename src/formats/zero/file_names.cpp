#include "formats/zero/file_names.h"

#include <algorithm>
#include <charconv>
#include <map>

#include "base/error.h"
#include "base/strings.h"
#include "formats/zero/reader.h"

namespace slipway {
namespace {

constexpr std::string_view incomplete =
    "the save is incomplete, so copy the rest from the other nodes or use another step";

/// Takes `label`, a number and the underscore after it, which early versions left out.
std::optional<std::size_t> take_number(std::string_view& text, std::string_view label) {
  if (!take_prefix(text, label)) return std::nullopt;
  std::size_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc{}) return std::nullopt;
  text = {end, text.end()};
  take_prefix(text, "_");
  return number;
}

/// The kind of parallelism that a file shows by its name alone, or empty.
std::string_view split_layout(std::string_view name) {
  if (!name.ends_with("_states.pt")) return "";
  if (name.starts_with("expp_rank_") || name.contains("expert_")) return "expert-parallel";
  return name.starts_with("layer_") ? "pipeline-parallel" : "";
}

void refuse_split_layouts(std::span<const std::string> names) {
  for (const std::string& name : names) {
    if (!split_layout(name).empty()) refuse_zero_layout(split_layout(name), fmt::format("{:?}", name));
    if (name == "offloaded_tensors") refuse_zero_layout("NVMe-offloaded", "the folder offloaded_tensors");
  }
  // Pipeline stages count as model ranks too, so this comes second.
  for (const std::string& name : names) {
    const auto parsed = parse_zero_file_name(name);
    if (parsed && parsed->model_rank > 0) refuse_zero_layout("tensor-parallel", name);
  }
}

std::vector<std::string> in_rank_order(std::span<const std::string> names, bool optimizer) {
  std::map<std::size_t, std::string> by_rank;
  for (const std::string& name : names) {
    const auto parsed = parse_zero_file_name(name);
    if (!parsed || parsed->optimizer != optimizer) continue;
    const auto [first, is_new] = by_rank.emplace(parsed->rank.value_or(0), name);
    if (!is_new) {
      throw Error{Kind::bad_input, "{} and {} are both for rank {}; remove the one that an older save left",
                  first->second, name, first->first};
    }
  }
  std::vector<std::string> files;
  for (auto& [rank, name] : by_rank) {
    if (rank != files.size()) {
      throw Error{Kind::bad_input, "has {} but no such file for rank {}; {}", name, files.size(), incomplete};
    }
    files.push_back(std::move(name));
  }
  return files;
}

}  // namespace

std::optional<ZeroFileName> parse_zero_file_name(std::string_view name) {
  take_prefix(name, "bf16_");
  const auto rank = take_number(name, "zero_pp_rank_");
  const auto model_rank = take_number(name, "mp_rank_");
  const bool optimizer = rank && name == "optim_states.pt";
  if (!model_rank || (!optimizer && name != "model_states.pt")) return std::nullopt;
  return ZeroFileName{optimizer, rank, *model_rank};
}

ZeroFileSet sort_zero_files(std::span<const std::string> names) {
  refuse_split_layouts(names);
  ZeroFileSet files{in_rank_order(names, false), in_rank_order(names, true)};
  if (files.model_states.empty()) {
    throw Error{Kind::bad_input, "has no mp_rank_00_model_states.pt, which holds the names and shapes; {}", incomplete};
  }
  return files;
}

void require_ranks(const std::vector<std::string>& files, std::size_t ranks, std::string_view kind) {
  if (files.size() < ranks) {
    throw Error{Kind::bad_input, "was saved by {} ranks but has no *_{}.pt for rank {}; {}", ranks, kind, files.size(),
                incomplete};
  }
  if (files.size() > ranks) {
    throw Error{Kind::bad_input, "was saved by {} ranks but also has {}; remove the files that an older save left",
                ranks, files[ranks]};
  }
}

void refuse_zero_layout(std::string_view layout, std::string_view evidence) {
  throw Error{Kind::bad_input,
              "{} DeepSpeed checkpoints are not supported, and {} shows that this is one; export the whole model with "
              "the framework that trained it",
              layout, evidence};
}

bool is_zero_folder(std::span<const std::string> names) {
  return std::ranges::any_of(
      names, [](const std::string& name) { return parse_zero_file_name(name) || !split_layout(name).empty(); });
}

std::vector<std::string> zero_files(std::span<const std::string> names) {
  auto [files, optimizer_states] = sort_zero_files(names);
  files.insert(files.end(), optimizer_states.begin(), optimizer_states.end());
  return files;
}

}  // namespace slipway
