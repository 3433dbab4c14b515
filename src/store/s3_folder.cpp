#include "store/s3_folder.h"

#include <algorithm>
#include <functional>
#include <map>
#include <mutex>
#include <utility>

#include "base/disk_space.h"
#include "base/error_context.h"
#include "base/file_lock.h"
#include "base/hash.h"
#include "base/thread_pool.h"
#include "formats/shard_index.h"
#include "store/receipt_hashes.h"
#include "store/remote_file.h"
#include "store/s3_download.h"
#include "store/s3_marker.h"
#include "store/s3_range.h"

namespace slipway {
namespace {

namespace fs = std::filesystem;

SharedBytes open_by_ranges(std::shared_ptr<S3Client> client, const S3Object& object) {
  return open_remote_file(object.address.text(), object.size, 64 << 10,
                          std::bind_front(&S3Client::read_text, std::move(client), object));
}

std::string version_of(const S3Object& object) {
  return fmt::format("{}\n{}\n{}\n", object.address.name(), object.size, object.etag);
}

std::string short_digest(std::string_view text) { return sha256_of(text).substr(0, 32); }

/// Files that share a name, a size and an ETag share one copy.
fs::path blob_of(const S3Object& object) {
  return object.address.parent().cache_folder() / (".blob-" + short_digest(version_of(object)));
}

bool is_cached(const fs::path& path, const S3Object& object) {
  std::error_code missing;
  return fs::file_size(path, missing) == object.size && !missing;
}

/// One level of a bucket. In the cache it is a folder of links to blobs, named after the listing, so that a new release
/// never changes the files under a reader of the old one.
class S3Folder final : public SourceFolder {
 public:
  S3Folder(std::shared_ptr<S3Client> client, S3Address place) : client_{std::move(client)}, place_{std::move(place)} {
    within(place_.text(), [&] { read_listing(); });
  }

  bool is_empty() const { return objects_.empty() && folders().empty(); }

  std::string address(const std::string& name) const override { return (name.empty() ? place_ : place_ / name).text(); }
  std::string name() const override { return place_.name(); }
  bool is_local() const override { return false; }
  fs::path local_path() const override { return snapshot_; }

  SharedFolder enter(const std::string& name) const override { return inner(name); }

  SharedFolder parent() const override {
    try {
      return place_.key.empty() ? nullptr : std::make_shared<S3Folder>(client_, place_.parent());
    } catch (const Error& error) {
      if (error.kind() != Kind::unauthorized) throw;
      return nullptr;  // Credentials are often for one prefix only.
    }
  }

  bool has(const std::string& name) const override { return find(name).object != nullptr; }
  std::uint64_t size(const std::string& name) const override { return has(name) ? find(name).object->size : 0; }

  std::string listed_sha256(const std::string& name) const override {
    return has(name) ? within(address(""), [&] { return recorded_hashes(*find(name).object).sha256; }) : "";
  }

  SharedBytes open(const std::string& name) const override {
    const S3Object& object = *require(name).object;
    if (!is_cached(blob_of(object), object)) return open_by_ranges(client_, object);
    link(name, object);
    return open_file(snapshot_ / name);
  }

  void fetch(std::span<const std::string> names) const override {
    std::vector<Entry> small;
    std::vector<Entry> large;
    std::uint64_t bytes = 0;
    std::uint64_t present_bytes = 0;
    for (const std::string& name : names) {
      const Entry entry = require(name);
      if (is_cached(blob_of(*entry.object), *entry.object)) continue;
      (entry.object->size > s3_range_bytes ? large : small).push_back(entry);
      bytes += entry.object->size;
      std::error_code none;
      const std::uint64_t partial_bytes = fs::file_size(blob_of(*entry.object) += ".incomplete", none);
      if (!none) present_bytes += std::min(partial_bytes, entry.object->size);
    }
    require_disk_space(place_.cache_folder(), bytes - present_bytes, "set SLIPWAY_HOME");
    Progress progress{"downloading", bytes, Progress::Unit::bytes};
    const auto bring = [&](const Entry& entry) { entry.home->download(*entry.object, progress); };
    within(address(""), [&] {
      ThreadPool{std::clamp<std::size_t>(small.size(), 1, s3_connections)}.for_each(
          small.size(), [&](std::size_t i) { bring(small[i]); });
      std::ranges::for_each(large, bring);
    });
    for (const std::string& name : names) link(name, *require(name).object);
  }

 private:
  struct Entry {
    const S3Folder* home = nullptr;
    const S3Object* object = nullptr;
  };

  void read_listing() {
    std::optional<S3Listing> listing = client_->list(place_, S3Client::Depth::one_level);
    if (!listing) throw Error{Kind::not_found, "there is no bucket '{}'; check its name", place_.bucket};
    listing->objects.erase("");  // What consoles write for an empty folder.
    std::erase(listing->folders, "");
    if (rewind_to_whole_release(*client_, *listing)) {
      if (listing->objects.empty() && listing->folders.empty()) {
        throw Error{Kind::environment, "a push to it is finishing, or was cut off; try again, or run that push again"};
      }
      log_info("  {}: a push to it is finishing, or was cut off; reading the earlier release", place_.text());
    }
    objects_ = std::move(listing->objects);
    std::string versions;
    for (const auto& [name, object] : objects_) {
      add_entry(plain_name(name), false);
      versions += version_of(object);
    }
    std::ranges::sort(listing->folders);
    for (const std::string& name : listing->folders) add_entry(plain_name(name), true);
    snapshot_ = place_.cache_folder() / (".snapshot-" + short_digest(versions));
  }

  static std::string plain_name(const std::string& name) {
    if (is_contained_path(name) && !name.contains('/')) return name;
    throw Error{Kind::environment, "the server lists {:?}, which leads out of the folder or is not a plain name", name};
  }

  std::shared_ptr<S3Folder> inner(const std::string& name) const {
    if (!inner_.contains(name)) inner_.emplace(name, std::make_shared<S3Folder>(client_, place_ / name));
    return inner_.at(name);
  }

  Entry find(const std::string& path) const {
    const std::size_t slash = path.find('/');
    if (slash == std::string::npos) return objects_.contains(path) ? Entry{this, &objects_.at(path)} : Entry{};
    const std::string first = path.substr(0, slash);
    return std::ranges::contains(folders(), first) ? inner(first)->find(path.substr(slash + 1)) : Entry{};
  }

  Entry require(const std::string& path) const {
    if (!has(path)) throw Error{Kind::not_found, "{}: there is no such object", address(path)};
    return find(path);
  }

  S3Hashes recorded_hashes(const S3Object& object) const {
    if (auto hashes = client_->hashes(object.location(), object.etag)) return *std::move(hashes);
    throw changed_while_read(object.address);
  }

  /// A push records each file's hash with it, which holds even if the file was edited after its receipt was written.
  /// For a file that another tool has put there, the receipt knows best.
  S3Hashes expected_hashes(const S3Object& object) const {
    S3Hashes hashes = recorded_hashes(object);
    const std::string name = object.address.name();
    if (is_receipt_name(name)) return hashes;
    const std::scoped_lock lock{receipts_mutex_};
    if (!receipt_files_) receipt_files_ = read_receipts();
    if (hashes.sha256.empty() && receipt_files_->contains(name)) hashes.sha256 = receipt_files_->at(name).sha256;
    return hashes;
  }

  ReceiptFiles read_receipts() const {
    ReceiptFiles listed;
    for (const auto& [name, object] : objects_) {
      if (!is_receipt_name(name)) continue;
      ReceiptFiles files = read_receipt_files(*open_by_ranges(client_, object));
      std::vector<std::string> missing;
      for (const auto& [path, file] : files) {
        if (!path.contains('/') && !objects_.contains(path)) missing.push_back(path);
      }
      if (!missing.empty()) report_missing(object, missing);
      listed.merge(files);
    }
    return listed;
  }

  void report_missing(const S3Object& receipt, const std::vector<std::string>& missing) const {
    const std::string what = fmt::format("{} lists {}, which {} missing", receipt.address.name(), format_list(missing),
                                         missing.size() == 1 ? "is" : "are");
    if (recorded_hashes(receipt).sha256.empty()) {
      throw Error{Kind::environment, "{}; the copy is under way, or did not finish", what};
    }
    // A push writes the receipt last, so they were left out or deleted on purpose.
    log_info("  warning: {}: {}", place_.text(), what);
  }

  void download(const S3Object& object, Progress& progress) const {
    const S3Hashes expected = expected_hashes(object);
    place_.make_cache_folder();
    const fs::path blob = blob_of(object);
    const FileLock turn{blob.native() + ".lock"};
    if (!is_cached(blob, object)) download_from_s3(*client_, object, expected, blob, progress);
  }

  void link(const std::string& name, const S3Object& object) const {
    const fs::path path = snapshot_ / name;
    std::error_code differs;
    if (fs::equivalent(path, blob_of(object), differs)) return;
    fs::create_directories(path.parent_path());
    const FileLock turn{snapshot_};
    if (fs::equivalent(path, blob_of(object), differs)) return;
    fs::remove(path);
    std::error_code unsupported;
    fs::create_hard_link(blob_of(object), path, unsupported);
    if (unsupported) fs::create_symlink(blob_of(object), path);
  }

  std::shared_ptr<S3Client> client_;
  S3Address place_;
  std::map<std::string, S3Object> objects_;
  fs::path snapshot_;
  mutable std::map<std::string, std::shared_ptr<S3Folder>> inner_;
  mutable std::mutex receipts_mutex_;
  mutable std::optional<ReceiptFiles> receipt_files_;
};

}  // namespace

SourcePlace find_on_s3(const S3Address& address) {
  const auto client = within(address.text(), [] { return std::make_shared<S3Client>(); });
  const auto folder = std::make_shared<S3Folder>(client, address);
  if (!folder->is_empty()) return {folder};
  const SharedFolder above = folder->parent();
  if (above && above->has(address.name())) return {above, address.name()};
  throw Error{Kind::not_found, "{}: there is nothing at this address; check the prefix", address.text()};
}

}  // namespace slipway
