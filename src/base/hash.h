#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

struct evp_md_ctx_st;

namespace slipway {

/// An incremental digest. SHA-1 is here only because Git names its objects with it, and MD5 because S3 checks
/// uploads with it.
class Hasher {
 public:
  enum class Algorithm { sha256, sha1, md5 };

  explicit Hasher(Algorithm algorithm = Algorithm::sha256);

  void update(std::span<const std::byte> bytes);
  void update(std::string_view text) { update(std::as_bytes(std::span{text})); }

  /// The digest in lowercase hexadecimal. Call it once.
  std::string finish();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

/// In lowercase hexadecimal.
std::string sha256_of(std::string_view text);

}  // namespace slipway
