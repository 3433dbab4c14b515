#pragma once

#include <filesystem>

namespace slipway {

/// `git clone` and `tar` make links, so a stranger's README.md can stand for a key of the user's, which would then be
/// published. Throws bad_input if symbolic links lead `path`, which is spelled from `folder` on, to a file that is
/// hidden, in a hidden folder or among the system's settings, unless that file is evidently a model's or a cache's.
void refuse_private_link(const std::filesystem::path& folder, const std::filesystem::path& path);

/// For a command that takes every file of `folder`. Throws bad_input if the folder itself is a link to such a place,
/// unless it has weights.
void refuse_private_folder(const std::filesystem::path& folder);

}  // namespace slipway
