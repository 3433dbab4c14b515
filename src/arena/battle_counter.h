#pragma once

#include <array>
#include <cstdint>
#include <future>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "arena/tally.h"
#include "arena/text_index.h"

namespace slipway {

struct CountedBattles {
  Tally tally;
  std::vector<std::string> notes;  ///< What was merged or left out.
};

/// Where a table has the parts of a battle.
struct BattleColumns {
  std::size_t model_a = 0;
  std::size_t model_b = 0;
  std::optional<std::size_t> winner;
  std::array<std::size_t, 3> marks{};  ///< Without `winner`: a column of 0 and 1 for each Outcome.

  /// Takes the label_key of each column. Nothing if one is missing. Throws bad_input if one is there twice.
  static std::optional<BattleColumns> find(std::span<const std::string> keys);
};

/// Tallies rows of text. Names that differ only in padding or letter case are one model.
class BattleCounter {
 public:
  /// Passes over a blank row and a repeated header. Throws bad_input for any other that is not a battle.
  void add(const BattleColumns& columns, std::span<const std::string_view> cells);

  /// Each model gets its most frequent spelling.
  CountedBattles finish() &&;

 private:
  struct Spelling {
    std::size_t model = 0;
    std::uint64_t uses = 0;
  };

  std::size_t model_named(std::string_view cell, std::string_view column);
  Tally& idle_tally();

  Tally tally_;
  std::vector<Game> waiting_;  ///< Not in the tally yet.
  TextIndex cells_;
  std::vector<Spelling> spellings_;  ///< One for each of `cells_`.
  std::uint64_t against_itself_ = 0;
  std::future<void> tallying_;  ///< Has `tally_` to itself while it runs.
};

/// A cell's model name as it is compared.
std::string model_key(std::string_view cell);

}  // namespace slipway
