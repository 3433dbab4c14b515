#include "store/hub_snapshot.h"

#include <algorithm>

#include "base/disk_space.h"
#include "base/progress.h"
#include "base/thread_pool.h"
#include "store/hub_download.h"
#include "store/model_files.h"

namespace slipway {
namespace {

constexpr std::size_t parallel_downloads = 4;

}  // namespace

HubSnapshot::HubSnapshot(const HubSettings& settings, const HubLocation& location)
    : settings_{settings},
      location_{location},
      cache_{settings.cache, location.repository},
      client_{settings, location} {
  const std::optional<std::string> known = cache_.commit_of(location.revision);
  const HubListing contents = known ? cache_.contents(*known) : HubListing{};
  try {
    if (settings.offline) {
      throw Error{Kind::not_found, "it is not in the cache at {}, and HF_HUB_OFFLINE is set", settings.cache};
    }
    resolve(!contents.empty());
  } catch (const Error& error) {
    if (contents.empty() || (!settings.offline && error.kind() != Kind::environment)) throw;
    if (!settings.offline) log_info("  {}; using the cache", error.what());
    offline_ = error;
    commit_ = *known;
    files_ = cache_.listing(commit_).value_or(contents);
    listed_ = true;
  }
}

void HubSnapshot::resolve(bool cached) {
  const bool pinned = is_digest(location_.revision, sha1_digits) && cache_.listing(location_.revision);
  HubRevision revision = pinned ? HubRevision{.commit = location_.revision} : client_.resolve(!cached);
  commit_ = revision.commit;
  std::optional<HubListing> listing = cache_.listing(commit_);
  if (!listing) {
    listing = client_.list(commit_);
    if (listing) cache_.set_listing(commit_, *listing);
  }
  files_ = listing.value_or(revision.files);
  listed_ = listing || !files_.empty();
}

std::vector<std::string> HubSnapshot::names_under(const std::string& prefix) {
  if (!listed_) {
    for (const std::string& name : usual_model_files()) has(prefix + name);
  }
  std::vector<std::string> names;
  for (auto file = files_.lower_bound(prefix); file != files_.end() && file->first.starts_with(prefix); ++file) {
    names.push_back(file->first.substr(prefix.size()));
  }
  return names;
}

bool HubSnapshot::has(const std::string& path) {
  if (files_.contains(path)) return true;
  if (listed_ || cache_.is_known_absent(commit_, path)) return false;
  files_[path] = {};
  if (!is_available(path)) files_.erase(path);
  return files_.contains(path);
}

bool HubSnapshot::is_available(const std::string& path) {
  if (!has(path)) return false;
  if (is_cached(path)) return true;
  if (offline_) return false;
  HubFile& file = files_.at(path);
  if (!file.etag.empty()) return true;
  const HubClient::Answer answer = client_.ask_about(commit_, path);
  if (answer.file) file = *answer.file;
  if (!answer.file && answer.certain) cache_.set_absent(commit_, path);
  return answer.file.has_value();
}

std::optional<std::uint64_t> HubSnapshot::size(const std::string& path) {
  if (!has(path)) return std::nullopt;
  if (files_.at(path).size) return files_.at(path).size;
  if (is_cached(path)) return file_size(folder() / path);
  return is_available(path) ? files_.at(path).size : std::nullopt;
}

SharedBytes HubSnapshot::open(const std::string& path, std::string name) {
  require_available(path);
  const HubFile& file = files_.at(path);
  // Ranges need the size, and a blob that another commit brought only needs its link.
  if (!is_cached(path) && (!file.size || is_whole(cache_.blob(file.etag), file))) fetch({&path, 1});
  if (is_cached(path)) return open_file(folder() / path);
  if (!ranges_) ranges_ = std::make_shared<HubRanges>(settings_, location_, commit_);
  return ranges_->open(path, *file.size, std::move(name));
}

void HubSnapshot::fetch(std::span<const std::string> paths) {
  std::vector<std::string> needed;
  std::uint64_t total_bytes = 0;
  std::uint64_t present_bytes = 0;
  for (const std::string& path : paths) {
    require_available(path);
    if (is_cached(path)) continue;
    needed.push_back(path);
    const HubFile& file = files_.at(path);
    if (is_whole(cache_.blob(file.etag), file)) continue;
    total_bytes += file.size.value_or(0);
    std::error_code none;
    const std::uint64_t partial_bytes = file_size(cache_.blob(file.etag + ".incomplete"), none);
    if (!none) present_bytes += std::min(partial_bytes, file.size.value_or(0));
  }
  if (needed.empty()) return;
  require_disk_space(settings_.cache, total_bytes - present_bytes, "set HF_HUB_CACHE");
  if (total_bytes > 0) log_info("  downloading {} ({})", format_list(needed, 3), format_bytes(total_bytes));

  Progress progress{"downloading", total_bytes, Progress::Unit::bytes};
  ThreadPool{std::min(parallel_downloads, needed.size())}.for_each(needed.size(), [&](std::size_t index) {
    const std::string& path = needed[index];
    const HubFile& file = files_.at(path);
    const FileLock lock = cache_.lock_blob(file.etag);
    if (!is_whole(cache_.blob(file.etag), file)) {
      HubClient client{settings_, location_};
      download_blob(client, commit_, path, file, cache_.blob(file.etag), progress);
    }
    cache_.link(commit_, path, file.etag);
  });
}

bool HubSnapshot::is_cached(const std::string& path) const { return is_whole(folder() / path, files_.at(path)); }

void HubSnapshot::require_available(const std::string& path) {
  if (is_available(path)) return;
  throw offline_ ? offline_->within(path) : Error{Kind::not_found, "the repository lacks {}", path};
}

}  // namespace slipway
