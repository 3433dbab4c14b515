#include "store/s3_upload.h"

#include <algorithm>
#include <utility>

#include "base/file.h"
#include "base/folder.h"
#include "base/hash_source.h"
#include "base/turns.h"
#include "store/hub_listing.h"

namespace slipway {
namespace {

class FilePart final : public ByteSource {
 public:
  FilePart(const ByteSource& whole, std::uint64_t offset, std::uint64_t most_bytes)
      : whole_{whole}, offset_{offset}, size_{std::min(most_bytes, whole.size() - std::min(offset, whole.size()))} {}

  std::string name() const override { return whole_.name(); }
  std::uint64_t size() const override { return size_; }
  void read_at(std::uint64_t offset, std::span<std::byte> out) const override { whole_.read_at(offset_ + offset, out); }

 private:
  const ByteSource& whole_;
  std::uint64_t offset_;
  std::uint64_t size_;
};

}  // namespace

std::uint64_t s3_part_bytes(std::uint64_t file_bytes) {
  constexpr std::uint64_t most_parts = 10'000;
  std::uint64_t bytes = 8 << 20;
  while (bytes * most_parts < file_bytes) bytes *= 2;
  return bytes;
}

void copy_within_s3(S3Client& client, const S3Object& object, const S3Address& target, Progress& progress) {
  const std::uint64_t part_bytes = s3_part_bytes(object.size);
  if (object.size <= part_bytes) {
    client.copy(object, target);
    progress.advance(object.size);
    return;
  }
  const std::string sha256 = client.hashes(object.location()).value_or(S3Hashes{}).sha256;
  const S3UploadId upload = client.begin_upload(target, sha256);
  std::vector<std::string> etags((object.size + part_bytes - 1) / part_bytes);
  ThreadPool{std::min(s3_connections, etags.size())}.for_each(etags.size(), [&](std::size_t index) {
    const std::uint64_t size = std::min(part_bytes, object.size - index * part_bytes);
    etags[index] = client.copy_part(upload, static_cast<int>(index) + 1, object, index * part_bytes, size);
    progress.advance(size);
  });
  client.complete_upload(upload, etags, sha256);
}

S3Upload::S3Upload(S3Client& client, PushFile file, S3Address address)
    : client_{&client}, file_{std::move(file)}, upload_{std::move(address)} {}

void S3Upload::send(Progress& progress) {
  if (file_.size() == 0) return;
  if (sha256_.empty()) {
    sha256_ = file_.sha256();
    send_parts(false, progress);
  } else if (std::string actual = send_parts(true, progress); actual != sha256_) {
    file_.require_unchanged();
    log_info("  warning: {} is not the file that its receipt lists", file_.path());
    sha256_ = std::move(actual);
    Progress again{"uploading again", file_.size(), Progress::Unit::bytes};
    send_parts(false, again);
  }
}

void S3Upload::complete() {
  if (file_.size() == 0) {
    client_->put(address(), "");
    return;
  }
  client_->complete_upload(upload_, etags_, sha256_);
  std::error_code harmless;
  std::filesystem::remove(note_path(), harmless);
}

std::filesystem::path S3Upload::note_path() const {
  return address().parent().cache_folder() / (".upload-" + sha256_of(address().name()));
}

// The note holds the file's SHA-256 and then the upload's id. The server does not say which hash an upload was begun
// with.
std::map<int, std::string> S3Upload::begin_or_resume() {
  const std::string note = entry_exists(note_path()) ? read_all(*open_file(note_path())) : "";
  if (note.size() > sha256_digits) {
    upload_.id = note.substr(sha256_digits);
    if (!note.starts_with(sha256_)) {
      client_->abort_upload(upload_);
    } else if (auto parts = client_->uploaded_parts(upload_); parts && !parts->empty()) {
      return *std::move(parts);
    }
  }
  address().parent().make_cache_folder();
  upload_ = client_->begin_upload(address(), sha256_);
  const std::string text = sha256_ + upload_.id;
  File written{note_path(), File::Mode::update};
  written.truncate(0);
  written.write_at(0, std::as_bytes(std::span{text}));
  return {};
}

std::string S3Upload::send_parts(bool hash, Progress& progress) {
  const std::map<int, std::string> arrived = begin_or_resume();
  const SharedBytes content = file_.open();
  const std::uint64_t part_bytes = s3_part_bytes(file_.size());
  etags_.assign((file_.size() + part_bytes - 1) / part_bytes, "");
  Hasher whole;
  Turns::for_each(etags_.size(), s3_connections, [&](std::size_t index, Turns& turns) {
    const FilePart part{*content, index * part_bytes, part_bytes};
    if (hash) turns.take(0, index, [&] { hash_source(part, whole); });
    Hasher hasher{Hasher::Algorithm::md5};
    hash_source(part, hasher);
    const std::string md5 = hasher.finish();
    const int number = static_cast<int>(index) + 1;
    const auto earlier = arrived.find(number);
    const StreamedBody body{part.size(), std::bind_front(&FilePart::read_at, &part)};
    etags_[index] =
        earlier != arrived.end() && earlier->second == md5 ? md5 : client_->upload_part(upload_, number, body, md5);
    progress.advance(part.size());
  });
  return hash ? whole.finish() : "";
}

}  // namespace slipway
