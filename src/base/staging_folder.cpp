#include "base/staging_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <exception>

#include "base/error.h"
#include "base/file_switch.h"
#include "base/folder.h"
#include "base/progress.h"
#include "base/random.h"

namespace slipway {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view staging_prefix = ".slipway-staging-";

Descriptor open_staging(const fs::path& staging) {
  return Descriptor{::open(staging.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)};
}

void remove_staging(const fs::path& staging, bool is_own) noexcept {
  try {
    if (!is_own && !is_safe_to_settle(staging)) return;
    if (settle_switch(staging) && !is_own) {
      log_info("  {}: a run was cut off while it replaced files here; its output is whole again",
               staging.parent_path());
    }
    fs::remove_all(staging);
  } catch (const std::exception&) {
    return;  // The next run tries again.
  }
}

}  // namespace

StagingFolder::StagingFolder(const fs::path& parent, fs::perms permissions) {
  remove_abandoned_staging(parent);
  // Until it is locked, another run may take it for abandoned.
  for (bool is_lost = true; is_lost;) {
    path_ = parent / fmt::format("{}{}-{}", staging_prefix, ::getpid(), random_hex(4));
    if (::mkdir(path_.c_str(), static_cast<mode_t>(permissions)) != 0) {
      throw file_error(errno, "write in this folder", parent);
    }
    lock_ = open_staging(path_);
    is_lost = (::flock(lock_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) || !entry_exists(path_);
  }
}

StagingFolder::~StagingFolder() { remove_staging(path_, true); }

void remove_abandoned_staging(const fs::path& parent) {
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator{parent, ignored}) {
    if (!is_staging_name(entry.path().filename().native())) continue;
    const Descriptor lock = open_staging(entry);
    if (::flock(lock.get(), LOCK_EX | LOCK_NB) == 0) remove_staging(entry, false);
  }
}

bool is_staging_name(std::string_view name) { return name.starts_with(staging_prefix); }

}  // namespace slipway
