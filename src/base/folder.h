#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace slipway {

/// Follows symbolic links. False if the path cannot be examined.
bool is_folder(const std::filesystem::path& path);

/// True also of a symbolic link that leads nowhere.
bool entry_exists(const std::filesystem::path& path);

/// Absolute, with links followed as far as the path exists, and without a final slash.
std::filesystem::path resolved(const std::filesystem::path& path);

/// Whether an entry can be renamed from one folder into the other. Two mounts of one disk do not allow that.
bool on_same_mount(const std::filesystem::path& one, const std::filesystem::path& other);

/// The names of a folder's entries, sorted. An empty path is the working folder.
std::vector<std::string> list_folder(const std::filesystem::path& folder);

}  // namespace slipway
