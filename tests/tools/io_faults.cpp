// Under LD_PRELOAD, numbers the calls that change files, prints each to stderr as "io NUMBER KIND PATH", and spoils
// those that it is told to. The programs that the process starts are left alone.
//
//   IO_FAULT_PATH        only paths that contain this text count
//   IO_FAULT_READS       if set, reads count instead
//   IO_FAULT             fail, kill, pause (SIGSTOP), or flip (the last byte of a write, silently)
//   IO_FAULT_FIRST, IO_FAULT_LAST   the calls that it strikes; by default all
//   IO_FAULT_FREE_BYTES  the free space that their disk reports

#include <dlfcn.h>
#include <sys/statvfs.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <climits>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>

namespace {

using PathText = std::array<char, PATH_MAX>;

std::atomic<long> calls_counted{0};

[[gnu::constructor]] void spare_children() { ::unsetenv("LD_PRELOAD"); }

template <typename Result, typename... Arguments>
Result call_real(const char* name, Arguments... arguments) {
  return reinterpret_cast<Result (*)(Arguments...)>(::dlsym(RTLD_NEXT, name))(arguments...);
}

std::string_view setting(const char* name) {
  const char* text = std::getenv(name);
  return text == nullptr ? "" : text;
}

long number_setting(const char* name, long if_unset) {
  const char* text = std::getenv(name);
  return text == nullptr ? if_unset : std::strtol(text, nullptr, 10);
}

bool is_watched(std::string_view path) {
  return !setting("IO_FAULT_PATH").empty() && path.contains(setting("IO_FAULT_PATH"));
}

PathText path_of(int descriptor) {
  std::array<char, 32> link{};
  std::snprintf(link.data(), link.size(), "/proc/self/fd/%d", descriptor);
  PathText path{};
  return ::readlink(link.data(), path.data(), path.size() - 1) < 0 ? PathText{} : path;
}

/// Counts the call, and gives what is to happen to it.
std::string_view fault_for(const char* kind, const char* path) {
  if (!is_watched(path) || (std::strcmp(kind, "read") == 0) == setting("IO_FAULT_READS").empty()) return "";
  const long number = ++calls_counted;
  std::array<char, PATH_MAX + 64> line{};
  std::snprintf(line.data(), line.size(), "io %ld %s %s\n", number, kind, path);
  call_real<ssize_t>("write", STDERR_FILENO, line.data(), std::strlen(line.data()));
  const bool strikes =
      number >= number_setting("IO_FAULT_FIRST", 1) && number <= number_setting("IO_FAULT_LAST", LONG_MAX);
  return strikes ? setting("IO_FAULT") : "";
}

template <typename Result, typename... Arguments>
Result suffer(std::string_view fault, int code, const char* name, Arguments... arguments) {
  if (fault == "kill") std::raise(SIGKILL);
  if (fault == "pause") std::raise(SIGSTOP);
  if (fault != "fail") return call_real<Result>(name, arguments...);
  errno = code;
  return -1;
}

template <typename... Arguments>
int change_entry(const char* kind, const char* path, int code, const char* name, Arguments... arguments) {
  std::string_view fault = fault_for(kind, path);
  // A removal needs no room, and what it leaves by failing, a kill leaves too.
  if (fault == "fail" && std::strcmp(kind, "remove") == 0) fault = "";
  return suffer<int>(fault, code, name, arguments...);
}

template <typename... Offset>
ssize_t write_bytes(const char* name, int file, const char* bytes, std::size_t size, Offset... offset) {
  const std::string_view fault = size == 0 ? "" : fault_for("write", path_of(file).data());
  if (fault == "kill") call_real<ssize_t>(name, file, bytes, size / 2, offset...);
  if (fault != "flip") return suffer<ssize_t>(fault, ENOSPC, name, file, bytes, size, offset...);
  const char flipped = static_cast<char>(bytes[size - 1] ^ 1);
  call_real<ssize_t>(name, file, bytes, size - 1, offset...);
  call_real<ssize_t>(name, file, &flipped, std::size_t{1}, static_cast<off_t>(offset + size - 1)...);
  return static_cast<ssize_t>(size);
}

}  // namespace

// Each takes the C library's symbol under another name, so that it need not agree with the library's declaration.
#define REPLACE(Result, name, ...)                             \
  extern "C" Result faulty_##name(__VA_ARGS__) __asm__(#name); \
  Result faulty_##name(__VA_ARGS__)

REPLACE(ssize_t, write, int file, const char* bytes, std::size_t size) {
  return write_bytes("write", file, bytes, size);
}
REPLACE(ssize_t, pwrite, int file, const char* bytes, std::size_t size, off_t offset) {
  return write_bytes("pwrite", file, bytes, size, offset);
}
REPLACE(ssize_t, pwrite64, int file, const char* bytes, std::size_t size, off_t offset) {
  return write_bytes("pwrite64", file, bytes, size, offset);
}
REPLACE(ssize_t, writev, int file, const iovec* pieces, int count) {
  return suffer<ssize_t>(fault_for("write", path_of(file).data()), ENOSPC, "writev", file, pieces, count);
}
REPLACE(ssize_t, pread, int file, char* bytes, std::size_t size, off_t offset) {
  return suffer<ssize_t>(fault_for("read", path_of(file).data()), EIO, "pread", file, bytes, size, offset);
}
REPLACE(int, ftruncate, int file, off_t size) {
  return change_entry("truncate", path_of(file).data(), EIO, "ftruncate", file, size);
}
REPLACE(int, ftruncate64, int file, off_t size) {
  return change_entry("truncate", path_of(file).data(), EIO, "ftruncate64", file, size);
}
REPLACE(int, fsync, int file) { return change_entry("sync", path_of(file).data(), EIO, "fsync", file); }
REPLACE(int, fdatasync, int file) { return change_entry("sync", path_of(file).data(), EIO, "fdatasync", file); }
REPLACE(int, rename, const char* from, const char* to) { return change_entry("rename", to, EIO, "rename", from, to); }
REPLACE(int, renameat2, int from_at, const char* from, int to_at, const char* to, unsigned flags) {
  return change_entry("rename", to, EIO, "renameat2", from_at, from, to_at, to, flags);
}
REPLACE(int, link, const char* from, const char* to) { return change_entry("link", to, ENOSPC, "link", from, to); }
REPLACE(int, linkat, int from_at, const char* from, int to_at, const char* to, int flags) {
  return change_entry("link", to, ENOSPC, "linkat", from_at, from, to_at, to, flags);
}
REPLACE(int, symlink, const char* from, const char* to) {
  return change_entry("link", to, ENOSPC, "symlink", from, to);
}
REPLACE(int, mkdir, const char* path, mode_t mode) { return change_entry("mkdir", path, ENOSPC, "mkdir", path, mode); }
REPLACE(int, remove, const char* path) { return change_entry("remove", path, EIO, "remove", path); }
REPLACE(int, unlink, const char* path) { return change_entry("remove", path, EIO, "unlink", path); }
REPLACE(int, unlinkat, int folder, const char* name, int flags) {
  return change_entry("remove", name[0] == '/' ? name : path_of(folder).data(), EIO, "unlinkat", folder, name, flags);
}

REPLACE(int, statvfs, const char* path, struct statvfs* status) {
  const int result = call_real<int>("statvfs", path, status);
  if (const long free_bytes = number_setting("IO_FAULT_FREE_BYTES", -1);
      result == 0 && free_bytes >= 0 && is_watched(path)) {
    status->f_bfree = status->f_bavail = free_bytes / status->f_frsize;
  }
  return result;
}
