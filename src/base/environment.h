#pragma once

#include <filesystem>
#include <initializer_list>
#include <optional>
#include <string>

namespace slipway {

/// The value of the first of these variables that is set and not empty.
std::optional<std::string> environment_value(std::initializer_list<const char*> names);

/// The same as an absolute path, with a leading `~` expanded.
std::optional<std::filesystem::path> environment_path(std::initializer_list<const char*> names);

std::filesystem::path home_folder();

}  // namespace slipway
