#pragma once

#include <filesystem>
#include <vector>

/// Replaces several files of a folder, which no system call does in one step. The staging folder that lies in it holds
/// all that a later run needs to finish or undo the switch:
///
///   new/         the files that are still to arrive, by their paths from the folder
///   old/         the files that have left. While it has this name, the way out is back
///   superseded/  the same once all have left, when the way out is forward
///   *.names      what either output consists of
///
/// So old and new files are never in the folder together. A receipt leaves first and arrives last, and next to it the
/// largest file, without which the rest is not taken for a model.
namespace slipway {

inline std::filesystem::path switch_arrivals(const std::filesystem::path& staging) { return staging / "new"; }

/// Puts every arrival in place of the files named in `leaving`. If it throws, call settle_switch().
void switch_files(const std::filesystem::path& staging, std::vector<std::filesystem::path> leaving);

/// Finishes or undoes a switch that was cut off, unless someone has since changed the files that it concerns. Returns
/// whether that moved any. Throws if the disk fails, and the staging folder is then still needed.
bool settle_switch(const std::filesystem::path& staging);

/// False for a switch that is another user's, or that would move files through a symbolic link.
bool is_safe_to_settle(const std::filesystem::path& staging);

/// Swaps two entries in one step. Returns false if the file system cannot do that.
bool exchange_entries(const std::filesystem::path& one, const std::filesystem::path& other);

}  // namespace slipway
