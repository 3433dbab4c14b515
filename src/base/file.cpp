#include "base/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "base/error.h"

namespace slipway {
namespace {

int open_flags(File::Mode mode) {
  // O_NONBLOCK means nothing to a regular file, and keeps a named pipe from hanging the open.
  constexpr int always = O_CLOEXEC | O_NONBLOCK;
  if (mode == File::Mode::read) return always | O_RDONLY;
  return always | O_RDWR | O_CREAT | (mode == File::Mode::create ? O_EXCL : 0);
}

}  // namespace

File::File(std::filesystem::path path, Mode mode)
    : path_{std::move(path)}, descriptor_{::open(path_.c_str(), open_flags(mode), 0666)} {
  if (descriptor() < 0) throw file_error(errno, mode == Mode::read ? "open" : "create", path_);
  struct stat status{};
  if (::fstat(descriptor(), &status) == 0 && !S_ISREG(status.st_mode)) {
    throw Error{Kind::bad_input, "{}: is {}, not a file", path_,
                S_ISDIR(status.st_mode) ? "a folder" : "a pipe or device"};
  }
}

std::uint64_t File::size() const {
  struct stat status{};
  if (::fstat(descriptor(), &status) != 0) throw file_error(errno, "get its size", path_);
  return status.st_size;
}

void File::read_at(std::uint64_t offset, std::span<std::byte> out) const {
  while (!out.empty()) {
    const ssize_t count = ::pread(descriptor(), out.data(), out.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) throw file_error(errno, "read", path_);
    if (count == 0) {
      throw Error{Kind::bad_input, "{}: ends before byte {}; it is truncated or changed while being read", path_,
                  offset + out.size()};
    }
    offset += count;
    out = out.subspan(count);
  }
}

void File::write_at(std::uint64_t offset, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::pwrite(descriptor(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) throw file_error(errno, "write", path_);
    offset += count;
    bytes = bytes.subspan(count);
  }
}

void File::truncate(std::uint64_t size) {
  if (::ftruncate(descriptor(), static_cast<off_t>(size)) != 0) throw file_error(errno, "truncate", path_);
}

void File::start_write_back([[maybe_unused]] std::uint64_t offset, [[maybe_unused]] std::uint64_t size) {
#ifdef __linux__
  // Only a hint: sync() reports any failure.
  ::sync_file_range(descriptor(), static_cast<off_t>(offset), static_cast<off_t>(size), SYNC_FILE_RANGE_WRITE);
#endif
}

void File::sync() {
  if (::fsync(descriptor()) != 0) throw file_error(errno, "sync", path_);
}

void sync_folder(const std::filesystem::path& folder) {
  const Descriptor opened{::open(folder.empty() ? "." : folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
  if (opened.get() < 0) throw file_error(errno, "open", folder);
  // Some network file systems cannot sync a folder, and say EINVAL.
  if (::fsync(opened.get()) != 0 && errno != EINVAL) throw file_error(errno, "sync", folder);
}

}  // namespace slipway
