#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "base/progress.h"
#include "base/thread_pool.h"
#include "store/push_file.h"
#include "store/s3_client.h"

namespace slipway {

/// 8 MiB, or more where a file would otherwise have more parts than S3 allows.
std::uint64_t s3_part_bytes(std::uint64_t file_bytes);

template <typename Items, typename Action>
void on_s3_connections(Items& items, const Action& action) {
  if (items.empty()) return;
  ThreadPool{std::min(s3_connections, items.size())}.for_each(items.size(), [&](std::size_t i) { action(items[i]); });
}

/// Files of several parts go one by one, since each uses every connection, and then the others go side by side.
template <typename Items, typename SizeOf, typename Action>
void transfer_each(Items& items, const SizeOf& size_of, const Action& action) {
  const auto is_small = [&](const auto& item) { return size_of(item) <= s3_part_bytes(size_of(item)); };
  for (auto& item : items) {
    if (!is_small(item)) action(item);
  }
  on_s3_connections(items, [&](auto& item) {
    if (is_small(item)) action(item);
  });
}

/// The server copies an object of any size, with its SHA-256.
void copy_within_s3(S3Client& client, const S3Object& object, const S3Address& target, Progress& progress);

/// A file on its way into a bucket. Even a small one goes as a multipart upload, which no reader sees before
/// complete(). A note in the cache folder lets a later run take the upload over.
class S3Upload {
 public:
  S3Upload(S3Client& client, PushFile file, S3Address address);

  const PushFile& file() const { return file_; }
  const S3Address& address() const { return upload_.address; }
  bool has_one_part() const { return file_.size() <= s3_part_bytes(file_.size()); }

  /// The hash goes with the first request. A receipt's word for it lets the file be hashed as it is sent, and not
  /// before. If that turns out wrong, the file is sent again.
  void expect_sha256(std::string sha256) { sha256_ = std::move(sha256); }

  /// Sends the parts that the server does not have yet.
  void send(Progress& progress);
  /// Puts the object in place, in one step.
  void complete();

 private:
  /// The ETags of the parts that an earlier run has sent.
  std::map<int, std::string> begin_or_resume();
  /// Returns the file's SHA-256 if it is to `hash` it.
  std::string send_parts(bool hash, Progress& progress);
  std::filesystem::path note_path() const;

  S3Client* client_;
  PushFile file_;
  S3UploadId upload_;
  std::string sha256_;
  std::vector<std::string> etags_;
};

}  // namespace slipway
