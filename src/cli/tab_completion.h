#pragma once

#include <span>
#include <string>
#include <vector>

namespace slipway {

using ListReleaseIds = std::vector<std::string> (*)();

/// Those of SLIPWAY_HOME that are not torn down, or none if they cannot be read.
std::vector<std::string> home_release_ids();

/// What the shells' scripts in assets/ get from `slipway __complete WORD...`, where the last word is the one being
/// typed. It is a line for each word that could be meant, with any description after a tab, or else the line ":files".
std::string complete_words(std::span<const std::string> words, ListReleaseIds release_ids = home_release_ids);

}  // namespace slipway
