#include "store/lfs_pointer.h"

#include "base/error.h"
#include "base/strings.h"
#include "store/hub_listing.h"

namespace slipway {
namespace {

/// The rest of the line that starts with `label`, or nothing.
std::string_view after(std::string_view text, std::string_view label) {
  const std::size_t place = text.find(label);
  if (place == std::string_view::npos) return {};
  text.remove_prefix(place + label.size());
  return text.substr(0, text.find_first_of(" \t\r\n"));
}

}  // namespace

std::optional<LfsPointer> read_lfs_pointer(const ByteSource& file) {
  if (file.size() > max_lfs_pointer_bytes) return std::nullopt;
  const std::string text = read_all(file);
  if (!text.starts_with("version https://git-lfs")) return std::nullopt;
  const std::string sha256{after(text, "\noid sha256:")};
  const auto size = parse_integer<std::uint64_t>(after(text, "\nsize "));
  if (!size || !is_digest(sha256, sha256_digits)) {
    throw Error{Kind::bad_input, "{}: is a Git LFS pointer without a valid oid and size; check it out again",
                file.name()};
  }
  return LfsPointer{sha256, *size};
}

void refuse_lfs_pointer(const ByteSource& file) {
  if (!read_lfs_pointer(file)) return;
  throw Error{Kind::bad_input, "{}: is a Git LFS pointer, not the file itself; run `git lfs pull` there first",
              file.name()};
}

SharedBytes lfs_pointer_for(const std::string& sha256, std::uint64_t size) {
  return bytes_in_memory(
      "a pointer", fmt::format("version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize {}\n", sha256, size));
}

}  // namespace slipway
