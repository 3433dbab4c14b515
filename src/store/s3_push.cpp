#include "store/s3_push.h"

#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/file_lock.h"
#include "base/hash_source.h"
#include "base/interrupt.h"
#include "base/thread_pool.h"
#include "formats/shard_index.h"
#include "store/receipt_hashes.h"
#include "store/s3_upload.h"

namespace slipway {
namespace {

/// What the pushed receipts say of the other files, by path within the push.
ReceiptFiles claims_of_receipts(const PushPlan& plan) {
  ReceiptFiles claims;
  for (const std::vector<PushFile>* files : {&plan.uploads, &plan.unchanged}) {
    for (const PushFile& file : *files) {
      if (!file.is_receipt()) continue;
      for (const auto& [name, claim] : read_receipt_files(*file.open())) {
        claims[std::filesystem::path{file.path()}.replace_filename(name)] = claim;
      }
    }
  }
  return claims;
}

std::string marker_beside(const std::string& path) {
  return std::filesystem::path{path}.replace_filename(unfinished_push_name);
}

template <typename Items, typename Action>
void on_s3_connections(Items& items, const Action& action) {
  if (items.empty()) return;
  ThreadPool{std::min(s3_connections, items.size())}.for_each(items.size(), [&](std::size_t i) { action(items[i]); });
}

/// S3 has no transaction over several objects. So all bytes are sent first, unseen, and then a few short requests
/// switch the folder over, while a marker tells readers to stay away.
class S3Store final : public PushStore {
 public:
  explicit S3Store(S3Address folder) : folder_{std::move(folder)} {}

  StoredFiles list() override {
    listing_ = client_.emplace().list(folder_, S3Client::Depth::all);
    StoredFiles files;
    if (!listing_) return files;
    for (const auto& [path, object] : listing_->objects) {
      if (is_contained_path(path)) files[path] = object.size;
    }
    return files;
  }

  bool holds(const PushFile& file, Progress& progress) override {
    const S3Hashes hashes = client_->hashes(folder_ / file.path()).value_or(S3Hashes{});
    if (!hashes.sha256.empty()) return hashes.sha256 == file.sha256(&progress);
    if (hashes.md5.empty()) return false;
    Hasher hasher{Hasher::Algorithm::md5};
    hash_source(*file.open(), hasher, &progress);
    return hasher.finish() == hashes.md5;
  }

  PushCommit apply(const PushPlan& plan) override {
    const FileLock turn{folder_.make_cache_folder() / ".push-lock"};
    if (!listing_) client_->create_bucket(folder_.bucket);
    std::vector<S3Upload> uploads = prepare(plan);
    send(uploads, plan.upload_bytes());
    plan.require_unchanged();
    switch_over(uploads, plan);
    // Those of a push from another machine that was given up, or whose first reply was lost.
    for (const S3UploadId& upload : client_->unfinished_uploads(folder_)) {
      const auto is_same = [&](const S3Upload& own) { return own.address().key == upload.address.key; };
      if (std::ranges::any_of(uploads, is_same)) client_->abort_upload(upload);
    }
    return {.url = folder_.text()};
  }

 private:
  const S3Object* stored(const std::string& path) const {
    return listing_ && listing_->objects.contains(path) ? &listing_->objects.at(path) : nullptr;
  }

  std::vector<S3Upload> prepare(const PushPlan& plan) {
    const ReceiptFiles claims = claims_of_receipts(plan);
    std::vector<S3Upload> uploads;
    std::vector<PushFile> unhashed;
    std::uint64_t unhashed_bytes = 0;
    for (const PushFile& file : plan.uploads) {
      S3Upload& upload = uploads.emplace_back(*client_, file, folder_ / file.path());
      const S3Object* earlier = stored(file.path());
      if (upload.has_one_part() || (earlier != nullptr && earlier->size == file.size())) continue;
      if (const auto claim = claims.find(file.path()); claim != claims.end() && claim->second.size == file.size()) {
        upload.expect_sha256(claim->second.sha256);
      } else {
        unhashed.push_back(file);
        unhashed_bytes += file.size();
      }
    }
    Progress progress{"hashing", unhashed_bytes, Progress::Unit::bytes};
    on_s3_connections(unhashed, [&](const PushFile& file) { file.sha256(&progress); });
    return uploads;
  }

  static void send(std::vector<S3Upload>& uploads, std::uint64_t bytes) {
    Progress progress{"uploading", bytes, Progress::Unit::bytes};
    for (S3Upload& upload : uploads) {
      if (!upload.has_one_part()) upload.send(progress);
    }
    on_s3_connections(uploads, [&](S3Upload& upload) {
      if (upload.has_one_part()) upload.send(progress);
    });
  }

  /// One for each folder that changes, and those that an earlier attempt at this push has left.
  std::vector<std::string> markers_for(const PushPlan& plan) const {
    std::set<std::string> markers;
    for (const PushFile& file : plan.uploads) markers.insert(marker_beside(file.path()));
    for (const std::string& path : plan.deletions) markers.insert(marker_beside(path));
    for (const PushFile& file : plan.unchanged) {
      if (stored(marker_beside(file.path())) != nullptr) markers.insert(marker_beside(file.path()));
    }
    return {markers.begin(), markers.end()};
  }

  void switch_over(std::vector<S3Upload>& uploads, const PushPlan& plan) {
    const std::vector<std::string> markers = markers_for(plan);
    const auto first_receipt = std::ranges::find_if(uploads, &PushFile::is_receipt, &S3Upload::file);
    std::span<S3Upload> files{uploads.begin(), first_receipt};
    std::span<S3Upload> receipts{first_receipt, uploads.end()};
    const std::map<std::string, std::string> old_receipts = read_old_receipts(receipts);

    throw_if_interrupted();
    client_->outlast_signals();
    try {
      on_s3_connections(markers, [&](const std::string& path) {
        client_->put(folder_ / path, "A push is replacing the files of this folder, or was cut off. Push again.\n");
      });
      for (const auto& [path, content] : old_receipts) client_->remove(folder_ / path);
      // The largest is the likeliest to be refused, and until one has landed there is a way back.
      if (!files.empty()) {
        std::swap(files.front(), *std::ranges::max_element(files, {}, [](auto& each) { return each.file().size(); }));
        files.front().complete();
      }
    } catch (const Error&) {
      switch_back(files.first(std::min<std::size_t>(files.size(), 1)), old_receipts, markers);
      throw;
    }
    try {
      std::span<S3Upload> others = files.subspan(std::min<std::size_t>(files.size(), 1));
      on_s3_connections(others, std::mem_fn(&S3Upload::complete));
      on_s3_connections(plan.deletions, [&](const std::string& path) { client_->remove(folder_ / path); });
      on_s3_connections(receipts, std::mem_fn(&S3Upload::complete));
      on_s3_connections(markers, [&](const std::string& path) { client_->remove(folder_ / path); });
    } catch (const Error& error) {
      throw Error{error.kind(), "{}. The folder is marked as unfinished until this push is run again", error.what()};
    }
  }

  std::map<std::string, std::string> read_old_receipts(std::span<const S3Upload> receipts) {
    std::map<std::string, std::string> contents;
    for (const S3Upload& receipt : receipts) {
      const S3Object* old = stored(receipt.file().path());
      if (old == nullptr) continue;
      std::string& content = contents[receipt.file().path()];
      client_->read(*old, 0, old->size, [&](std::string_view piece) { content += piece; });
    }
    return contents;
  }

  /// Restores the earlier release, if the files that were `tried` are still as they were listed.
  void switch_back(std::span<const S3Upload> tried, const std::map<std::string, std::string>& old_receipts,
                   const std::vector<std::string>& markers) {
    try {
      for (const S3Upload& upload : tried) {
        const S3Object* old = stored(upload.file().path());
        if (client_->hashes(upload.address(), old != nullptr ? old->etag : "").has_value() != (old != nullptr)) return;
      }
      for (const auto& [path, content] : old_receipts) client_->put(folder_ / path, content);
      for (const std::string& path : markers) {
        if (stored(path) == nullptr) client_->remove(folder_ / path);
      }
    } catch (const Error& error) {
      log_info("  warning: the folder may stay marked as unfinished until this push is run again: {}", error.what());
    }
  }

  S3Address folder_;
  std::optional<S3Client> client_;
  std::optional<S3Listing> listing_;  ///< Absent if there is no bucket.
};

}  // namespace

std::unique_ptr<PushStore> open_s3_store(const std::string& destination) {
  return std::make_unique<S3Store>(parse_s3_address(destination));
}

}  // namespace slipway
