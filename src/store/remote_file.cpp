#include "store/remote_file.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "base/error_context.h"

namespace slipway {
namespace {

class RemoteFile final : public ByteSource {
 public:
  RemoteFile(std::string name, std::uint64_t size, std::uint64_t least_bytes, RangeReader read)
      : name_{std::move(name)}, size_{size}, least_bytes_{least_bytes}, read_{std::move(read)} {}

  std::string name() const override { return name_; }
  std::uint64_t size() const override { return size_; }

  void read_at(std::uint64_t offset, std::span<std::byte> out) const override {
    if (offset > size_ || out.size() > size_ - offset) {
      throw Error{Kind::bad_input, "{}: is truncated: it has only {} bytes", name_, size_};
    }
    const std::scoped_lock lock{mutex_};
    while (!out.empty()) {
      if (offset < kept_offset_ || offset - kept_offset_ >= kept_.size()) {
        const std::uint64_t wanted = std::min(std::max<std::uint64_t>(out.size(), least_bytes_), size_ - offset);
        kept_ = within(name_, [&] { return read_(offset, wanted); });
        kept_offset_ = offset;
      }
      const std::string_view part = std::string_view{kept_}.substr(offset - kept_offset_, out.size());
      std::ranges::copy(std::as_bytes(std::span{part}), out.begin());
      offset += part.size();
      out = out.subspan(part.size());
    }
  }

 private:
  std::string name_;
  std::uint64_t size_;
  std::uint64_t least_bytes_;
  RangeReader read_;
  mutable std::mutex mutex_;
  mutable std::string kept_;
  mutable std::uint64_t kept_offset_ = 0;
};

}  // namespace

SharedBytes open_remote_file(std::string name, std::uint64_t size, std::uint64_t least_bytes, RangeReader read) {
  return std::make_shared<RemoteFile>(std::move(name), size, least_bytes, std::move(read));
}

}  // namespace slipway
