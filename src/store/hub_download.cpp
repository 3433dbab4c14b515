#include "store/hub_download.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/file.h"
#include "base/hash.h"
#include "base/interrupt.h"

namespace slipway {
namespace {

/// The bytes of a file that have arrived so far.
class PartialFile {
 public:
  PartialFile(const std::filesystem::path& path, HubFile expected, Progress& progress)
      : file_{path, File::Mode::update}, expected_{std::move(expected)}, progress_{progress}, size_{file_.size()} {
    if (size_ > expected_.size.value_or(size_)) clear();
    hash_from_disk(sha256_);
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
    sha256_.update(piece);
    size_ += piece.size();
    report();
  }

  void clear() {
    file_.truncate(0);
    sha256_ = Hasher{};
    size_ = 0;
  }

  /// A mirror's own tag is no hash, and leaves only the size to check.
  bool is_right() {
    if (size_ != expected_.size.value_or(size_)) return false;
    if (is_digest(expected_.etag, sha256_digits)) return sha256_.finish() == expected_.etag;
    if (!is_digest(expected_.etag, sha1_digits)) return true;
    Hasher git{Hasher::Algorithm::sha1};
    git.update(fmt::format("blob {}{}", size_, '\0'));
    hash_from_disk(git);
    return git.finish() == expected_.etag;
  }

  void move_to(const std::filesystem::path& blob) {
    file_.sync();
    std::filesystem::rename(file_.path(), blob);
  }

 private:
  void hash_from_disk(Hasher& hasher) const {
    std::vector<std::byte> buffer(std::min<std::uint64_t>(size_, 1 << 20));
    for (std::uint64_t offset = 0; offset < size_; offset += buffer.size()) {
      throw_if_interrupted();
      const auto piece = std::span{buffer}.first(std::min<std::uint64_t>(buffer.size(), size_ - offset));
      file_.read_at(offset, piece);
      hasher.update(piece);
    }
  }

  void report() {
    if (size_ > reported_) progress_.advance(size_ - std::exchange(reported_, size_));
  }

  File file_;
  HubFile expected_;
  Progress& progress_;
  std::uint64_t size_;
  std::uint64_t reported_ = 0;
  Hasher sha256_;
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
    if (partial.is_right()) {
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
