#pragma once

#include <filesystem>

#include "base/byte_source.h"
#include "store/git_program.h"

/// The content that a repository's Git LFS pointers stand for, as far as this machine has it.
namespace slipway {

/// Where git-lfs keeps the objects of the repository that `git` runs in.
std::filesystem::path lfs_objects_folder(Git& git);

std::filesystem::path lfs_object_path(const std::filesystem::path& objects, const std::string& sha256);

/// Whether an object's content has the hash that it is named after.
bool is_sound_lfs_object(const std::filesystem::path& object);

/// Opens a file, or in place of a pointer the object that its clone has for it. Errors name `path` either way.
SharedBytes open_through_lfs(const std::filesystem::path& path);

/// Throws bad_input if open_through_lfs() would give an object that is damaged.
void check_lfs_object_behind(const std::filesystem::path& path);

}  // namespace slipway
