#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "store/push_store.h"
#include "store/s3_marker.h"
#include "store/s3_upload.h"

namespace slipway {

/// A destination at any depth, as it was listed.
struct S3Contents {
  std::map<std::string, S3Object> objects;
  std::map<std::string, S3Marker> markers;  ///< By folder: empty for the top, and otherwise with a final slash.
};

/// Puts a push's uploads in place. S3 has no transaction over several objects, so the files that change are first set
/// aside by the server, and a marker leads readers to those until the last step removes it.
class S3Switch {
 public:
  /// Takes over from a push that was cut off: what that changed and this one does not bring is changed back.
  S3Switch(S3Client& client, S3Address folder, const S3Contents& contents, const PushPlan& plan);

  /// If it throws, Slipway reads the earlier release, which is also restored for other tools if the server allows.
  void run(std::span<S3Upload> uploads);

 private:
  S3Marker& marker_of(const std::string& prefix);
  void note_folders_of(const std::string& path);
  void note_change(const std::string& path);

  void set_aside();
  void replace_files(std::span<S3Upload> uploads);
  /// Leaves the entries of `kept` as they are.
  void restore(const std::set<std::string>& kept);
  void go_back();
  void remove_markers();
  void remove_copies();

  S3Client& client_;
  S3Address folder_;
  const S3Contents& contents_;
  const PushPlan& plan_;
  std::set<std::string> planned_;
  std::set<std::string> prefixes_;           ///< The folders that the push has files in or under.
  std::map<std::string, S3Marker> markers_;  ///< Of those, the ones that change.
  std::vector<S3Object> to_set_aside_;
  std::map<std::string, S3Object> copies_;  ///< By the original's path.
};

}  // namespace slipway
