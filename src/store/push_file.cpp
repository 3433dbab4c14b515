#include "store/push_file.h"

#include <mutex>
#include <utility>

#include "base/error.h"
#include "base/hash_source.h"
#include "store/lfs_pointer.h"
#include "store/receipt_hashes.h"

namespace slipway {

struct PushFile::Hashes {
  std::mutex mutex;
  std::string sha256;
  std::string git_sha1;
};

PushFile::PushFile(SharedFolder folder, std::string path)
    : folder_{std::move(folder)}, path_{std::move(path)}, listed_at_{modified()}, hashes_{std::make_shared<Hashes>()} {
  const SharedBytes content = open();
  size_ = content->size();
  if (read_lfs_pointer(*content)) {
    throw Error{Kind::bad_input, "{}: is a Git LFS pointer, not the file itself; run `git lfs pull` there first",
                folder_->address(path_)};
  }
}

const std::string& PushFile::sha256(Progress* progress) const {
  const std::scoped_lock lock{hashes_->mutex};
  if (hashes_->sha256.empty()) hashes_->sha256 = sha256_of_source(*open(), progress);
  return hashes_->sha256;
}

const std::string& PushFile::git_sha1(Progress* progress) const {
  const std::scoped_lock lock{hashes_->mutex};
  if (hashes_->git_sha1.empty()) hashes_->git_sha1 = git_sha1_of_source(*open(), progress);
  return hashes_->git_sha1;
}

bool PushFile::is_receipt() const { return is_receipt_name(path_); }

void PushFile::require_unchanged() const {
  if (modified() == listed_at_ && open()->size() == size_) return;
  throw Error{Kind::environment, "{}: changed while it was being pushed; push again once it is written",
              folder_->address(path_)};
}

std::filesystem::file_time_type PushFile::modified() const {
  std::error_code reported_by_open;
  return last_write_time(folder_->local_path() / path_, reported_by_open);
}

}  // namespace slipway
