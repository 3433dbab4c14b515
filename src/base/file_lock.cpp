#include "base/file_lock.h"

#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>

#include "base/error.h"
#include "base/folder.h"
#include "base/wait.h"

namespace slipway {

FileLock::FileLock(const std::filesystem::path& path)
    : file_{::open(path.c_str(), O_CLOEXEC | (is_folder(path) ? O_RDONLY : O_RDWR | O_CREAT), 0666)} {
  if (file_.get() < 0) throw file_error(errno, "lock", path);
  // Any other failure means a file system without locks, where going on is better than never working.
  for (int tries = 1; ::flock(file_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK; ++tries) {
    if (tries == 10) log_info("  waiting for another process, which holds {}", path);
    sleep_unless_interrupted(0.05);
  }
}

bool FileLock::is_held(const std::filesystem::path& path) {
  const Descriptor file{::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
  return ::flock(file.get(), LOCK_EX | LOCK_NB) != 0;
}

}  // namespace slipway
