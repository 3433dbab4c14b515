#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "base/json.h"

namespace slipway {

/// The built-in text, in sections of different kinds. The first is a story that refers far back.
std::vector<std::string> built_in_sections();

/// An array of conversations, each an array of messages that ends with the assistant's.
Json built_in_conversations();

/// The start of a user's text file, long enough for `tokens` tokens if the file is. A byte order mark is dropped and
/// Windows line endings become "\n". Throws bad_input if it is not UTF-8.
std::string read_sample_text(const std::filesystem::path& path, std::size_t tokens);

}  // namespace slipway
