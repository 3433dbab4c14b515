#include "store/s3_download.h"

#include <algorithm>
#include <string>

#include "base/error.h"
#include "base/file.h"
#include "base/hash_source.h"
#include "base/turns.h"

namespace slipway {
namespace {

/// Ranges arrive in any order but are written in order, so the file's size is all that a later run needs to know.
void append_rest(S3Client& client, const S3Object& object, File& file, Hasher& hasher, Progress& progress) {
  std::uint64_t written = file.size();
  const auto write = [&](std::string_view bytes) {
    file.write_at(written, std::as_bytes(std::span{bytes}));
    file.start_write_back(written, bytes.size());
    written += bytes.size();
  };
  const auto digest = [&](std::string_view bytes) {
    hasher.update(bytes);
    progress.advance(bytes.size());
  };
  const auto stream = [&](std::uint64_t most_bytes) {
    client.read(object, written, std::min(most_bytes, object.size - written), [&](std::string_view bytes) {
      if (!bytes.empty()) write(bytes);
      digest(bytes);
    });
  };

  stream(object.size - written > s3_range_bytes ? 64 << 10 : s3_range_bytes);  // Shows whether ranges work.
  if (client.ignores_ranges()) stream(object.size);
  const std::uint64_t start = written;
  const std::uint64_t ranges = (object.size - start + s3_range_bytes - 1) / s3_range_bytes;
  Turns::for_each(ranges, s3_connections, [&](std::size_t index, Turns& turns) {
    const std::uint64_t offset = start + index * s3_range_bytes;
    const std::uint64_t size = std::min(s3_range_bytes, object.size - offset);
    const std::string bytes = client.read_text(object, offset, size);
    turns.take(0, index, [&] { write(bytes); });
    turns.take(1, index, [&] { digest(bytes); });
  });
}

}  // namespace

void download_from_s3(S3Client& client, const S3Object& object, const S3Hashes& expected,
                      const std::filesystem::path& blob, Progress& progress) {
  const std::string& hash = expected.sha256.empty() ? expected.md5 : expected.sha256;
  if (hash.empty()) log_info("  {}: has no hash to check it against", object.address.name());
  File file{blob.native() + ".incomplete", File::Mode::update};
  if (file.size() > object.size) file.truncate(0);
  // What an earlier run left may be the damaged part, so a resumed download gets a second chance from the start.
  for (int chances = file.size() > 0 ? 2 : 1; chances > 0; --chances) {
    Hasher hasher{expected.sha256.empty() ? Hasher::Algorithm::md5 : Hasher::Algorithm::sha256};
    hash_source(*open_file(file.path()), hasher, &progress);
    append_rest(client, object, file, hasher, progress);
    if (hash.empty() || hasher.finish() == hash) {
      try {
        file.sync();
      } catch (const Error&) {
        file.truncate(0);  // A second sync would succeed without writing what this one has lost.
        throw;
      }
      std::filesystem::rename(file.path(), blob);
      return;
    }
    file.truncate(0);
  }
  std::filesystem::remove(file.path());
  throw Error{Kind::environment,
              "{}: the download does not match its hash {} and was discarded; try again, and if it stays so, push the "
              "release again",
              object.address.name(), hash};
}

}  // namespace slipway
