#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

namespace slipway {

/// A name such as bf16_zero_pp_rank_3_mp_rank_00_optim_states.pt.
struct ZeroFileName {
  bool optimizer = false;
  std::optional<std::size_t> rank;  ///< Data-parallel, despite the "pp". Empty for model states that all ranks share.
  std::size_t model_rank = 0;
};

std::optional<ZeroFileName> parse_zero_file_name(std::string_view name);

/// Each list is in order of rank.
struct ZeroFileSet {
  std::vector<std::string> model_states;  ///< One, or one for each rank in stage 3.
  std::vector<std::string> optimizer_states;
};

/// Throws as zero_files does.
ZeroFileSet sort_zero_files(std::span<const std::string> names);

/// Throws bad_input unless `files` are those of `ranks` ranks.
void require_ranks(const std::vector<std::string>& files, std::size_t ranks, std::string_view kind);

[[noreturn]] void refuse_zero_layout(std::string_view layout, std::string_view evidence);

}  // namespace slipway
