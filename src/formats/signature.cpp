#include "formats/signature.h"

#include <algorithm>

#include "base/error.h"

namespace slipway {
namespace {

std::string first_bytes(const ByteSource& file) {
  std::string start(std::min<std::uint64_t>(file.size(), 32), '\0');
  file.read_at(0, std::as_writable_bytes(std::span{start}));
  return start;
}

}  // namespace

Signature read_signature(const ByteSource& file) {
  require_content(file);
  const std::string start = first_bytes(file);
  if (start.starts_with("GGUF")) return Signature::gguf;
  if (start.size() > 9 && start[7] == '\0' && start[8] == '{' && start[9] == '"') return Signature::safetensors;
  const bool zip = start.starts_with("PK\x03\x04");
  const bool legacy_torch = start.starts_with("\x80\x02\x8A\x0A");
  return zip || legacy_torch ? Signature::pickle : Signature::other;
}

void require_content(const ByteSource& file) {
  if (first_bytes(file).starts_with("version https://git-lfs")) {
    throw Error{Kind::bad_input, "{}: is a Git LFS pointer, not the file itself; run `git lfs pull` to download it",
                file.name()};
  }
}

}  // namespace slipway
