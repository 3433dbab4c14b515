#pragma once

#include <optional>
#include <string>

#include "convert/run.h"
#include "convert/source_weights.h"

/// Whether a save is whole. A local one is judged by its headers, and one on the Hub by the listing and its index.
namespace slipway {

/// Why its weights cannot be read, or nothing.
std::optional<std::string> why_incomplete(const SharedFolder& folder, bool master_weights);

/// Names what earlier saves left beside these weights, or is nothing.
std::optional<std::string> stale_shards_problem(const StoredWeights& weights);

RunCheckpoint survey_checkpoint(const SharedFolder& folder, std::uint64_t step);

}  // namespace slipway
