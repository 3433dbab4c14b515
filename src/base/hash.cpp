#include "base/hash.h"

#include <openssl/evp.h>

#include <array>

#include "base/error.h"

namespace slipway {
namespace {

void require(bool succeeded) {
  if (!succeeded) throw Error{Kind::environment, "OpenSSL could not compute a digest; check its configuration"};
}

const EVP_MD* digest_for(Hasher::Algorithm algorithm) {
  if (algorithm == Hasher::Algorithm::md5) return EVP_md5();
  return algorithm == Hasher::Algorithm::sha1 ? EVP_sha1() : EVP_sha256();
}

}  // namespace

Hasher::Hasher(Algorithm algorithm) : context_{EVP_MD_CTX_new(), EVP_MD_CTX_free} {
  require(context_ && EVP_DigestInit_ex(context_.get(), digest_for(algorithm), nullptr) == 1);
}

void Hasher::update(std::span<const std::byte> bytes) {
  require(EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()) == 1);
}

std::string Hasher::finish() {
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned size = 0;
  require(EVP_DigestFinal_ex(context_.get(), digest.data(), &size) == 1);
  std::string text;
  for (const unsigned char byte : std::span{digest}.first(size)) text += fmt::format("{:02x}", byte);
  return text;
}

std::string sha256_of(std::string_view text) {
  Hasher hasher;
  hasher.update(text);
  return hasher.finish();
}

}  // namespace slipway
