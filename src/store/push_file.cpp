#include "store/push_file.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "base/error.h"
#include "base/hash_source.h"
#include "base/thread_pool.h"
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
  folder_->fetch({&path_, 1});
  const SharedBytes content = open();
  size_ = content->size();
  refuse_lfs_pointer(*content);
}

const std::string& PushFile::sha256(Progress* progress) const {
  const std::scoped_lock lock{hashes_->mutex};
  if (hashes_->sha256.empty()) hashes_->sha256 = sha256_of_source(*open(), progress);
  return hashes_->sha256;
}

const std::string& PushFile::git_sha1(Progress* progress) const {
  const std::scoped_lock lock{hashes_->mutex};
  if (hashes_->git_sha1.empty()) hashes_->git_sha1 = git_blob_id(*open(), progress);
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

void hash_push_files(std::vector<PushFile> files) {
  constexpr std::size_t most_threads = 8;
  if (files.empty()) return;
  std::ranges::stable_sort(files, std::greater{}, &PushFile::size);
  std::uint64_t bytes = 0;
  for (const PushFile& file : files) bytes += file.size();
  Progress progress{"hashing", bytes, Progress::Unit::bytes};
  ThreadPool{std::min({most_threads, available_cores(), files.size()})}.for_each(
      files.size(), [&](std::size_t i) { files[i].sha256(&progress); });
}

}  // namespace slipway
