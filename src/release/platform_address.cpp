#include "release/platform_address.h"

#include <fcntl.h>
#include <nlohmann/json.hpp>
#include <sys/file.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>

#include "base/error.h"
#include "base/field.h"
#include "base/wait.h"

namespace slipway {
namespace {

constexpr const char* address_file_name = "platform.json";
constexpr double unsettled_limit_s = 120;

/// The file, if its owner holds its lock. The test takes a shared lock, so that two who ask do not mislead each other.
Descriptor open_if_locked(const std::filesystem::path& path) {
  Descriptor file{::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
  if (file.get() < 0 && errno != ENOENT && errno != ENOTDIR) throw file_error(errno, "read", path);
  if (file.get() < 0 || ::flock(file.get(), LOCK_SH | LOCK_NB) == 0) return Descriptor{};
  return file;
}

std::optional<PlatformAddress> read_address(const std::filesystem::path& path) {
  const Descriptor file = open_if_locked(path);
  if (file.get() < 0) return std::nullopt;
  std::array<char, 4096> text{};
  const ssize_t size = ::read(file.get(), text.data(), text.size());
  if (size < 0) throw file_error(errno, "read", path);
  const Field address = Field::parse(path, {text.data(), static_cast<std::size_t>(size)});
  return PlatformAddress{address["url"].text(), address["token"].text()};
}

/// Whether a platform holds the home, as it does from before it answers until its replicas have stopped.
bool is_home_in_use(const std::filesystem::path& home) { return open_if_locked(home / "platform.lock").get() >= 0; }

}  // namespace

PublishedAddress::PublishedAddress(const std::filesystem::path& home, const PlatformAddress& address)
    : path_{home / address_file_name} {
  const std::string text = dump_json({{"url", address.url}, {"token", address.token}, {"pid", ::getpid()}}) + '\n';
  const std::string staged = path_.native() + ".new";
  ::unlink(staged.c_str());
  file_ = Descriptor{::open(staged.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)};
  errno = file_.get() < 0 ? errno : ENOSPC;  // A short write sets none.
  if (file_.get() < 0 || ::flock(file_.get(), LOCK_EX) != 0 ||
      ::write(file_.get(), text.data(), text.size()) != std::ssize(text) ||
      std::rename(staged.c_str(), path_.c_str()) != 0) {
    throw file_error(errno, "write", path_);
  }
}

PublishedAddress::~PublishedAddress() { ::unlink(path_.c_str()); }

std::optional<PlatformAddress> find_platform(const std::filesystem::path& home) {
  for (const Stopwatch waited; is_home_in_use(home); sleep_unless_interrupted(0.02)) {
    if (auto address = read_address(home / address_file_name)) return address;
    if (waited.seconds() > unsettled_limit_s) {
      throw Error{Kind::environment, "the platform in {} has been starting or stopping for {} s; see its log", home,
                  unsettled_limit_s};
    }
  }
  return std::nullopt;
}

}  // namespace slipway
