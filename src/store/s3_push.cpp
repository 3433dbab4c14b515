#include "store/s3_push.h"

#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/file_lock.h"
#include "base/hash_source.h"
#include "formats/shard_index.h"
#include "store/receipt_hashes.h"
#include "store/s3_switch.h"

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

S3Contents read_s3_contents(S3Client& client, S3Listing listing) {
  S3Contents contents{std::move(listing.objects)};
  std::erase_if(contents.objects, [](const auto& entry) { return !is_contained_path(entry.first); });
  for (const auto& [path, object] : contents.objects) {
    if (object.address.name() != s3_marker_name) continue;
    contents.markers[path.substr(0, path.size() - s3_marker_name.size())] = read_s3_marker(client, object);
  }
  return contents;
}

std::set<std::string> objects_that_differ(const S3Contents& a, const S3Contents& b) {
  std::set<std::string> paths;
  for (const auto& [one, other] : {std::pair{&a.objects, &b.objects}, std::pair{&b.objects, &a.objects}}) {
    for (const auto& [path, object] : *one) {
      if (!other->contains(path) || other->at(path).etag != object.etag) paths.insert(path);
    }
  }
  return paths;
}

/// All bytes are sent first, unseen, and then an S3Switch puts them in place.
class S3Store final : public PushStore {
 public:
  S3Store(S3Address folder, bool dry_run) : folder_{std::move(folder)}, dry_run_{dry_run} {}

  StoredFiles list() override {
    if (!dry_run_) turn_.emplace(folder_.make_cache_folder() / ".push-lock");
    client_.emplace();
    has_bucket_ = read_contents(contents_);
    if (has_bucket_ && contents_.objects.empty()) refuse_folder_under_file();
    StoredFiles files;
    // What a push that was cut off has deleted is still part of the earlier release.
    for (const auto& [prefix, marker] : contents_.markers) {
      for (const auto& [name, etag] : marker) {
        if (etag) files.try_emplace(prefix + name);
      }
    }
    for (const auto& [path, object] : contents_.objects) files[path] = object.size;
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
    if (!has_bucket_) client_->create_bucket(folder_.bucket);
    std::vector<S3Upload> uploads = prepare(plan);
    send(uploads, plan.upload_bytes());
    plan.require_unchanged();
    if (!uploads.empty()) look_again(plan);
    S3Switch{*client_, folder_, contents_, plan}.run(uploads);
    // Those of a push that was given up, or whose first reply was lost.
    for (const S3UploadId& upload : client_->unfinished_uploads(folder_)) {
      const auto is_for = [&](const std::string& path) {
        const S3Address own = folder_ / path;
        return own.key == upload.address.key || own.set_aside().key == upload.address.key;
      };
      if (std::ranges::any_of(plan.uploads, is_for, &PushFile::path) || std::ranges::any_of(plan.deletions, is_for)) {
        client_->abort_upload(upload);
      }
    }
    return {.url = folder_.text()};
  }

 private:
  /// False if there is no bucket.
  bool read_contents(S3Contents& contents) {
    std::optional<S3Listing> listing = client_->list(folder_, S3Client::Depth::all);
    if (!listing) return false;
    contents = read_s3_contents(*client_, *std::move(listing));
    return true;
  }

  /// A server that keeps real folders, as SeaweedFS does, would replace the file with one.
  void refuse_folder_under_file() {
    for (S3Address place = folder_; !place.key.empty(); place = place.parent()) {
      if (!client_->is_file(place)) continue;
      throw Error{Kind::bad_input, "{} is a file, and DEST names a folder; to replace that file, push to {}",
                  place.text(), place.parent().text()};
    }
  }

  /// The uploads may have taken hours, and no lock holds between machines.
  void look_again(const PushPlan& plan) {
    S3Contents now;
    read_contents(now);
    if (const auto path = plan.first_concerned(objects_that_differ(contents_, now))) {
      throw Error{Kind::environment, "someone else changed {} meanwhile, so nothing was replaced; push again", *path};
    }
    contents_ = std::move(now);
  }

  std::vector<S3Upload> prepare(const PushPlan& plan) {
    const ReceiptFiles claims = claims_of_receipts(plan);
    std::vector<S3Upload> uploads;
    std::vector<PushFile> unhashed;
    for (const PushFile& file : plan.uploads) {
      S3Upload& upload = uploads.emplace_back(*client_, file, folder_ / file.path());
      const auto earlier = contents_.objects.find(file.path());
      const bool was_compared = earlier != contents_.objects.end() && earlier->second.size == file.size();
      if (upload.has_one_part() || was_compared) continue;
      if (const auto claim = claims.find(file.path()); claim != claims.end() && claim->second.size == file.size()) {
        upload.expect_sha256(claim->second.sha256);
      } else {
        unhashed.push_back(file);
      }
    }
    hash_push_files(std::move(unhashed));
    return uploads;
  }

  static void send(std::vector<S3Upload>& uploads, std::uint64_t bytes) {
    Progress progress{"uploading", bytes, Progress::Unit::bytes};
    transfer_each(
        uploads, [](const S3Upload& upload) { return upload.file().size(); },
        [&](S3Upload& upload) { upload.send(progress); });
  }

  S3Address folder_;
  bool dry_run_;
  std::optional<FileLock> turn_;  ///< From before the listing, which the plan rests on.
  std::optional<S3Client> client_;
  bool has_bucket_ = false;
  S3Contents contents_;
};

}  // namespace

std::unique_ptr<PushStore> open_s3_store(const std::string& destination, const PushOptions& options) {
  return std::make_unique<S3Store>(parse_s3_address(destination), options.dry_run);
}

}  // namespace slipway
