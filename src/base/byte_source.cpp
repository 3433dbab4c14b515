#include "base/byte_source.h"

#include <sys/stat.h>

#include <algorithm>
#include <ctime>
#include <utility>

#include "base/error.h"
#include "base/file.h"

namespace slipway {
namespace {

std::pair<std::time_t, long> time_written(const struct stat& status) {
#ifdef __APPLE__
  return {status.st_mtimespec.tv_sec, status.st_mtimespec.tv_nsec};
#else
  return {status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
#endif
}

class FileSource final : public ByteSource {
 public:
  explicit FileSource(const std::filesystem::path& path) : file_{path, File::Mode::read}, size_{file_.size()} {
    ::fstat(file_.descriptor(), &opened_);
  }

  std::string name() const override { return file_.path(); }
  std::uint64_t size() const override { return size_; }
  void read_at(std::uint64_t offset, std::span<std::byte> out) const override {
    file_.read_at(offset, out);
    // A file that is saved again in place may be back at its size between two reads. One that only grows is fine.
    struct stat now{};
    if (::fstat(file_.descriptor(), &now) == 0 && now.st_size <= opened_.st_size &&
        time_written(now) != time_written(opened_)) {
      throw Error{Kind::bad_input, "{}: changed while being read; try again once it is written", file_.path()};
    }
  }

 private:
  File file_;
  std::uint64_t size_;
  struct stat opened_{};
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
