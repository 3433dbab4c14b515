#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/http_client.h"
#include "store/s3_address.h"

namespace slipway {

/// How many requests a transfer has under way.
inline constexpr std::size_t s3_connections = 8;

/// One version of an object.
struct S3Object {
  S3Address address;
  std::uint64_t size = 0;
  std::string etag;  ///< Without its quotes.
  bool is_set_aside = false;

  /// Where its bytes are.
  S3Address location() const { return is_set_aside ? address.set_aside() : address; }
};

struct S3Listing {
  /// By what follows the prefix, as the server gives it: that may be empty, or lead out of the folder.
  std::map<std::string, S3Object> objects;
  std::vector<std::string> folders;
};

/// In hexadecimal. Each is empty where it is not known.
struct S3Hashes {
  std::string sha256;  ///< As a push records it.
  std::string md5;     ///< As rclone records it, or from an ETag that is one.
};

struct S3UploadId {
  S3Address address;
  std::string id;
};

/// The requests that Slipway makes. Each is retried where that may help, and throws an Error that holds no credential.
/// After a first list(), it is safe to use from many threads.
class S3Client {
 public:
  /// Reads the AWS variables and configuration files.
  S3Client();
  ~S3Client();

  enum class Depth { one_level, all };
  /// Nothing if there is no such bucket. Moves to the bucket's region if that is another.
  std::optional<S3Listing> list(const S3Address& folder, Depth depth);
  void create_bucket(const std::string& bucket);

  /// False also for an empty object, which may stand for a folder, and where the server will not say.
  bool is_file(const S3Address& address);

  /// Nothing if there is no such object, or if `etag` is given and is no longer the object's.
  std::optional<S3Hashes> hashes(const S3Address& address, const std::string& etag = "");

  /// Gives `take` exactly these bytes of this version, in order, and goes on where a connection broke off.
  void read(const S3Object& object, std::uint64_t offset, std::uint64_t size,
            const std::function<void(std::string_view)>& take);
  std::string read_text(const S3Object& object, std::uint64_t offset, std::uint64_t size);
  /// Whether the server has answered a request for a range with the whole object.
  bool ignores_ranges() const;

  void put(const S3Address& address, const std::string& content);
  /// The server copies it, with its metadata. It must be under 5 GB.
  void copy(const S3Object& object, const S3Address& target);
  void remove(const S3Address& address);

  /// `sha256` is empty where it is not known.
  S3UploadId begin_upload(const S3Address& address, const std::string& sha256);
  /// The ETags of the parts that have arrived, by number. Nothing if the upload is gone, or may not be listed.
  std::optional<std::map<int, std::string>> uploaded_parts(const S3UploadId& upload);
  /// Parts count from 1. The server checks the body against `md5`. Returns the part's ETag.
  std::string upload_part(const S3UploadId& upload, int number, const StreamedBody& body, const std::string& md5);
  /// The same for bytes that the server has in `object`.
  std::string copy_part(const S3UploadId& upload, int number, const S3Object& object, std::uint64_t offset,
                        std::uint64_t size);
  /// Makes the object appear. A lost reply is no failure if the object then has this `sha256`.
  void complete_upload(const S3UploadId& upload, std::span<const std::string> etags, const std::string& sha256);
  /// These two only free space, so they do without a permission that is missing.
  std::vector<S3UploadId> unfinished_uploads(const S3Address& folder);
  void abort_upload(const S3UploadId& upload);

  /// From here on a signal ends no request, for steps that should not be left half done.
  void outlast_signals();

 private:
  class Connection;
  std::unique_ptr<Connection> connection_;
};

}  // namespace slipway
