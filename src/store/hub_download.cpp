#include "store/hub_download.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/file.h"
#include "base/hash_source.h"
#include "base/trailing_hash.h"

namespace slipway {
namespace {

constexpr std::uint64_t download_write_back_bytes = 16 << 20;

/// The bytes of a file that have arrived so far.
class PartialFile {
 public:
  PartialFile(const std::filesystem::path& path, HubFile expected, Progress& progress)
      : file_{path, File::Mode::update}, expected_{std::move(expected)}, progress_{progress}, size_{file_.size()} {
    if (size_ > expected_.size.value_or(size_)) clear();
    restart_hash();
    report();
  }
  PartialFile(const PartialFile&) = delete;
  PartialFile& operator=(const PartialFile&) = delete;

  ~PartialFile() {
    std::error_code ignored;
    if (size_ == 0) std::filesystem::remove(file_.path(), ignored);
  }

  std::uint64_t size() const { return size_; }

  void append(std::string_view piece) {
    file_.write_at(size_, std::as_bytes(std::span{piece}));
    size_ += piece.size();
    if (sha256_) sha256_->extend_to(size_);
    if (size_ - written_back_ >= download_write_back_bytes) {
      file_.start_write_back(written_back_, size_ - written_back_);
      written_back_ = size_;
    }
    report();
  }

  void clear() {
    sha256_.reset();
    file_.truncate(0);
    size_ = written_back_ = 0;
    restart_hash();
  }

  /// Makes it durable too. A mirror's own tag is no hash, and leaves only the size to check.
  bool sync_and_check() {
    if (size_ != expected_.size.value_or(size_)) return false;
    try {
      file_.sync();  // While the hash catches up.
    } catch (const Error&) {
      clear();  // A second sync would succeed without writing what this one has lost.
      throw;
    }
    if (sha256_) return sha256_->finish() == expected_.etag;
    return !is_digest(expected_.etag, sha1_digits) || git_blob_id(*open_file(file_.path())) == expected_.etag;
  }

  void move_to(const std::filesystem::path& blob) { std::filesystem::rename(file_.path(), blob); }

 private:
  void restart_hash() {
    if (is_digest(expected_.etag, sha256_digits)) sha256_.emplace(file_).extend_to(size_);
  }

  void report() {
    if (size_ > reported_) progress_.advance(size_ - std::exchange(reported_, size_));
  }

  File file_;
  HubFile expected_;
  Progress& progress_;
  std::uint64_t size_;
  std::uint64_t reported_ = 0;
  std::uint64_t written_back_ = 0;
  std::optional<TrailingHash> sha256_;
};

class Download {
 public:
  Download(HubClient& client, const std::string& commit, const std::string& path, const HubFile& expected,
           PartialFile& partial)
      : client_{client}, commit_{commit}, path_{path}, expected_{expected}, partial_{partial} {}

  /// Gives up only after several attempts in a row that got no further.
  void complete() {
    Retries retries;
    for (std::uint64_t furthest = partial_.size(); expected_.size != partial_.size();) {
      const ClientResult result = attempt();
      if (result && result->succeeded()) return;
      if (partial_.size() > furthest) retries.reset();
      furthest = std::max(furthest, partial_.size());
      if (!retries.wait_after(result)) throw client_.explain(result, path_);
    }
  }

 private:
  ClientResult attempt() {
    bool started = false;
    const std::uint64_t offset = partial_.size();
    ClientResult result =
        client_.read(commit_, path_, {offset}, [&](const ClientResponse& response, std::string_view piece) {
          if (!std::exchange(started, true)) begin(response);
          if (expected_.size && partial_.size() + piece.size() > *expected_.size) {
            discard(fmt::format("more than its {} bytes", *expected_.size));
          }
          partial_.append(piece);
        });
    if (result && result->status == 416 && offset > 0) {
      partial_.clear();
      return std::unexpected{ClientFailure{"the server cannot resume", true}};
    }
    if (result && result->succeeded() && partial_.size() < expected_.size.value_or(0)) {
      return std::unexpected{ClientFailure{"the reply ended early", true}};
    }
    return result;
  }

  void begin(const ClientResponse& response) {
    if (response.status != 206) {
      partial_.clear();
    } else if (!response.header("content-range").starts_with(fmt::format("bytes {}-", partial_.size()))) {
      discard("another range than the one asked for");
    }
  }

  [[noreturn]] void discard(std::string_view what) {
    partial_.clear();
    throw Error{Kind::environment, "{}: the server sent {}; try again, or check HF_ENDPOINT and any proxy", path_,
                what};
  }

  HubClient& client_;
  const std::string& commit_;
  const std::string& path_;
  const HubFile& expected_;
  PartialFile& partial_;
};

}  // namespace

void download_blob(HubClient& client, const std::string& commit, const std::string& path, const HubFile& file,
                   const std::filesystem::path& blob, Progress& progress) {
  if (!is_digest(file.etag, sha256_digits) && !is_digest(file.etag, sha1_digits)) {
    log_info("  {}: the server gives no hash to check it against", path);
  }
  PartialFile partial{blob.native() + ".incomplete", file, progress};
  // What an earlier run left may be the damaged part, so a resumed download gets a second chance from the start.
  for (int chances = partial.size() > 0 ? 2 : 1; chances > 0; --chances) {
    Download{client, commit, path, file, partial}.complete();
    if (partial.sync_and_check()) {
      partial.move_to(blob);
      return;
    }
    partial.clear();
  }
  throw Error{Kind::environment,
              "{}: the download does not match its hash {} and was discarded; try again, or check HF_ENDPOINT and any "
              "proxy",
              path, file.etag};
}

}  // namespace slipway
