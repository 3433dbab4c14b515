#pragma once

#include <filesystem>

#include "base/byte_source.h"
#include "store/git_program.h"

/// The content that a repository's Git LFS pointers stand for, as far as this machine has it.
namespace slipway {

/// Where git-lfs keeps the objects of the repository that `git` runs in.
std::filesystem::path lfs_objects_folder(Git& git);

std::filesystem::path lfs_object_path(const std::filesystem::path& objects, const std::string& sha256);

/// Opens a file, or in place of a pointer the object that its clone has for it. Errors name `path` either way.
SharedBytes open_through_lfs(const std::filesystem::path& path);

}  // namespace slipway
