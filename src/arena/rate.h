#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "arena/ratings.h"
#include "base/json.h"

namespace slipway {

struct RatedModel {
  std::string name;
  Rating rating;
  Results results;
};

struct RateReport {
  std::vector<RatedModel> models;  ///< By group, and within each the best first.
  std::uint64_t battles = 0;
  std::size_t groups = 0;
  std::optional<std::string> anchor;
  std::vector<std::string> warnings;
};

/// `anchor` is NAME=RATING, or NAME for a rating of 1000.
RateReport rate_file(const std::filesystem::path& path, const std::optional<std::string>& anchor);

Json rate_json(const RateReport& report);
std::string tabulate(const RateReport& report);

/// Says that ratings from these several groups cannot be compared.
std::string unlinked_groups_warning(std::size_t groups);

}  // namespace slipway
