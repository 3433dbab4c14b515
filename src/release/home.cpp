#include "release/home.h"

#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>

#include "base/error.h"
#include "base/wait.h"

namespace slipway {

HomeLock::HomeLock(const std::filesystem::path& home) {
  make_home(home);
  const std::filesystem::path path = home / "platform.lock";
  file_ = Descriptor{::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600)};
  if (file_.get() < 0) throw file_error(errno, "lock", path);
  // A command that asks whether a platform is running holds the lock for an instant.
  for (int tries = 1; ::flock(file_.get(), LOCK_EX | LOCK_NB) != 0; ++tries) {
    if (errno != EWOULDBLOCK) throw file_error(errno, "lock", path);
    if (tries == 10) throw HomeInUse{home};
    sleep_unless_interrupted(0.05);
  }
}

}  // namespace slipway
