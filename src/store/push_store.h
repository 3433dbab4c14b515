#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "store/push.h"
#include "store/push_file.h"

namespace slipway {

/// The sizes of a destination's files, where the store knows them, by path within the destination.
using StoredFiles = std::map<std::string, std::optional<std::uint64_t>, std::less<>>;

struct PushPlan {
  std::vector<PushFile> uploads;  ///< By path, but with the receipts last.
  std::vector<PushFile> unchanged;
  std::vector<std::string> deletions;

  std::uint64_t upload_bytes() const;
  /// A store calls this just before the step that publishes. Throws if an upload has been written to meanwhile.
  void require_unchanged() const;
  /// The first of `paths` that is a file of this push or in one of its sets of weights. If someone else has changed
  /// such a file, the plan no longer holds.
  std::optional<std::string> first_concerned(const std::set<std::string>& paths) const;
};

/// A destination of a push. Making one checks its address and its options, and neither connects nor writes.
class PushStore {
 public:
  virtual ~PushStore() = default;

  /// Called once, first. It changes nothing there, and a destination that does not exist yet has no files.
  virtual StoredFiles list() = 0;

  /// Whether the listed file of this path has this content. Asked only where the sizes may agree, and from several
  /// threads at once. `progress` is for the file's hash.
  virtual bool holds(const PushFile& file, Progress& progress) = 0;

  /// Creates what is missing and carries out the plan, even one with nothing to send. Never called in a dry run.
  virtual PushCommit apply(const PushPlan& plan) = 0;
};

/// The first line of a commit: the user's, or else one of ours.
std::string commit_summary(const PushOptions& options);

}  // namespace slipway
