#include <optional>
#include <vector>

#include "arena/battle_file.h"
#include "arena/csv.h"
#include "fuzz/harness.h"

namespace slipway::fuzz {
namespace {

using Rows = std::vector<std::vector<std::string>>;

std::optional<Rows> rows_in(std::string_view text, std::size_t piece_bytes) {
  Rows rows;
  CsvReader reader{{.keys = std::vector<std::string>(8)},
                   [&](auto cells) { rows.emplace_back(cells.begin(), cells.end()); }};
  const bool accepted = accepts([&] {
    for (std::size_t at = 0; at < text.size(); at += piece_bytes) reader.push(text.substr(at, piece_bytes));
    reader.finish();
  });
  return accepted ? std::optional{rows} : std::nullopt;
}

}  // namespace

/// The input is CSV, JSON or JSON Lines, in any encoding.
void run(std::string_view input) {
  // A file is read in pieces that are larger than any input.
  const std::string_view start = input.substr(0, 300);
  require(rows_in(start, 1 + input.size() % 7) == rows_in(start, start.size()), "rows do not depend on the pieces");

  const Tally tally = read_battles(*strict_file(input)).tally;
  std::uint64_t sides = 0;
  for (std::size_t model = 0; model < tally.models(); ++model) sides += tally.results(model).battles();
  require(sides == 2 * tally.battles(), "a battle has two sides");
}

}  // namespace slipway::fuzz
