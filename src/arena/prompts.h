#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

#include "arena/opening.h"

namespace slipway {

/// Reads JSON or JSON Lines of what read_opening takes, a .csv or .tsv file with a `prompt` column, or text with a
/// prompt on each line. Throws bad_input, naming the line, also if there is no prompt.
std::vector<Opening> read_prompts_file(const std::filesystem::path& path);

/// Model-written: everyday chat, advice, role-play, and some that tempt a model to be rude or unsuitable.
const std::vector<Opening>& built_in_prompts();

}  // namespace slipway
