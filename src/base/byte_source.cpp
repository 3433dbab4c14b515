#include "base/byte_source.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/file.h"

namespace slipway {
namespace {

class FileSource final : public ByteSource {
 public:
  explicit FileSource(const std::filesystem::path& path) : file_{path, File::Mode::read}, size_{file_.size()} {}

  std::string name() const override { return file_.path(); }
  std::uint64_t size() const override { return size_; }
  void read_at(std::uint64_t offset, std::span<std::byte> out) const override { file_.read_at(offset, out); }

 private:
  File file_;
  std::uint64_t size_;
};

class MemorySource final : public ByteSource {
 public:
  MemorySource(std::string name, std::string content) : name_{std::move(name)}, content_{std::move(content)} {}

  std::string name() const override { return name_; }
  std::uint64_t size() const override { return content_.size(); }

  void read_at(std::uint64_t offset, std::span<std::byte> out) const override {
    if (offset > size() || out.size() > size() - offset) {
      throw Error{Kind::bad_input, "{}: ends at byte {}, before the {} bytes expected at {}", name_, size(), out.size(),
                  offset};
    }
    std::ranges::copy(std::as_bytes(std::span{content_}).subspan(offset, out.size()), out.begin());
  }

 private:
  std::string name_;
  std::string content_;
};

}  // namespace

SharedBytes open_file(const std::filesystem::path& path) { return std::make_shared<FileSource>(path); }

SharedBytes bytes_in_memory(std::string name, std::string content) {
  return std::make_shared<MemorySource>(std::move(name), std::move(content));
}

std::string read_all(const ByteSource& source, std::uint64_t max_bytes) {
  if (source.size() > max_bytes) {
    throw Error{Kind::bad_input, "{}: is {}, over the limit of {} for this kind of file", source.name(),
                format_bytes(source.size()), format_bytes(max_bytes)};
  }
  std::string content(source.size(), '\0');
  source.read_at(0, std::as_writable_bytes(std::span{content}));
  return content;
}

}  // namespace slipway
