#include "store/secrets.h"

#include "base/strings.h"

namespace slipway {
namespace {

constexpr std::string_view secret_mask = "***";

}  // namespace

std::string without_secret(std::string text, std::string_view secret) {
  return secret.empty() ? std::move(text) : replace_all(text, secret, secret_mask);
}

std::string without_login(std::string address) {
  const std::size_t scheme_end = address.find("://");
  if (scheme_end == address.npos) return address;
  const std::size_t start = scheme_end + 3;
  const std::size_t end = address.rfind('@', address.find('/', start));
  if (end != address.npos && end > start) address.replace(start, end - start, secret_mask);
  return address;
}

}  // namespace slipway
