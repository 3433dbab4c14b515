#include "base/file_lock.h"

#include <sys/file.h>

#include <cerrno>

#include "base/wait.h"
#include "base/progress.h"

namespace slipway {

FileLock::FileLock(const std::filesystem::path& path) : file_{path, File::Mode::update} {
  // Any other failure means a file system without locks, where going on is better than never working.
  for (int tries = 1; ::flock(file_.descriptor(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK; ++tries) {
    if (tries == 10) log_info("  waiting for another process, which holds {}", path);
    sleep_unless_interrupted(0.05);
  }
}

}  // namespace slipway
