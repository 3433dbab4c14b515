#include "store/hub_lfs_upload.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <atomic>
#include <list>
#include <mutex>
#include <set>
#include <utility>

#include "base/progress.h"
#include "base/thread_pool.h"
#include "base/url.h"
#include "store/hub_lfs_batch.h"

namespace slipway {
namespace {

constexpr std::size_t parallel_lfs_parts = 8;

/// The largest first, and each content once.
void hash_and_drop_copies(std::vector<PushFile>& files) {
  std::ranges::stable_sort(files, std::greater{}, &PushFile::size);
  hash_push_files(files);
  std::set<std::string> seen;
  std::erase_if(files, [&](const PushFile& file) { return !seen.insert(file.sha256()).second; });
}

struct LfsUpload : HubWantedFile {
  HubUploadJournal journal;
  bool resumed = false;
  std::size_t tasks_left = 0;
  std::string refusal;  ///< Set when the store turns the session down, as it does once the addresses have expired.

  bool is_multipart() const { return !session.completion_url.empty(); }
  std::uint64_t size_of_part(std::size_t index) const {
    return std::min(session.part_bytes, file.size() - index * session.part_bytes);
  }
};

/// One attempt at the files of a batch.
class LfsRound {
 public:
  LfsRound(const HubApi& api, std::vector<HubWantedFile> wanted) : api_{api} {
    for (HubWantedFile& one : wanted) {
      const HubUploadJournal journal{api.settings(), api.location(), one.file.sha256()};
      add(uploads_.emplace_back(LfsUpload{std::move(one), journal}));
    }
  }

  /// Returns the uploads that were refused, and need new addresses.
  std::list<LfsUpload> run() && {
    Progress progress{"uploading", bytes_, Progress::Unit::bytes};
    const std::size_t workers = std::min(parallel_lfs_parts, tasks_.size());
    ThreadPool{workers}.for_each(workers, [&](std::size_t /*worker*/) { work(progress); });
    uploads_.remove_if([](const LfsUpload& upload) { return upload.refusal.empty(); });
    return std::move(uploads_);
  }

 private:
  struct Task {
    LfsUpload* upload;
    std::optional<std::size_t> part;  ///< Nothing if an earlier run sent them all.
  };

  void add(LfsUpload& upload) {
    if (auto earlier = upload.is_multipart() ? upload.journal.load(upload.file.size()) : std::nullopt) {
      upload.session = *std::move(earlier);
      upload.resumed = true;
    } else if (upload.is_multipart()) {
      upload.journal.begin(upload.session);
    }
    const std::size_t parts = upload.session.etags.size();
    for (std::size_t part = 0; part < parts; ++part) {
      if (!upload.session.etags[part].empty()) continue;
      tasks_.push_back({&upload, part});
      bytes_ += upload.size_of_part(part);
      ++upload.tasks_left;
    }
    if (upload.tasks_left < parts) {
      log_info("  {}: resuming after {} of {} parts", upload.file.path(), parts - upload.tasks_left, parts);
    }
    if (upload.tasks_left == 0) {
      tasks_.push_back({&upload, std::nullopt});
      upload.tasks_left = 1;
    }
  }

  void work(Progress& progress) {
    HubSettings anonymous = api_.settings();
    anonymous.authorization.clear();
    HubApi storage{anonymous, api_.location()};
    try {
      for (std::size_t next = next_task_++; next < tasks_.size(); next = next_task_++) {
        LfsUpload& upload = *tasks_[next].upload;
        if (tasks_[next].part && !is_refused(upload)) send_part(storage, upload, *tasks_[next].part, progress);
        if (was_last_task(upload)) finish(storage, upload);
      }
    } catch (...) {
      next_task_ = tasks_.size();  // The others end the parts that they have begun, which the next run can use.
      throw;
    }
  }

  void send_part(HubApi& storage, LfsUpload& upload, std::size_t part, Progress& progress) {
    const SharedBytes content = upload.file.open();
    std::uint64_t reported = 0;
    const auto read_at = [&](std::uint64_t offset, std::span<std::byte> out) {
      content->read_at(part * upload.session.part_bytes + offset, out);
      const std::uint64_t end = offset + out.size();
      if (end > reported) progress.advance(end - std::exchange(reported, end));
    };
    const std::string& url = upload.session.part_urls[part];
    const ClientResult result = storage.send({.method = "PUT",
                                              .url = url,
                                              .silence_timeout_s = 2 * api_.settings().download_timeout_s,
                                              .streamed_body = StreamedBody{upload.size_of_part(part), read_at}});
    if (!accepted(result, url, upload, is_transient(result)) || !upload.is_multipart()) return;
    upload.session.etags[part] = result->header("etag");
    if (upload.session.etags[part].empty()) {
      throw Error{Kind::environment, "{}: the store gave no ETag for part {}; check HF_ENDPOINT and any proxy",
                  upload.file.path(), part + 1};
    }
    upload.journal.add_part(part, upload.session.etags[part]);
  }

  void finish(HubApi& storage, LfsUpload& upload) {
    try {
      upload.file.require_unchanged();
    } catch (const Error&) {
      upload.journal.remove();
      throw;
    }
    if (upload.is_multipart()) {
      Json body{{"oid", upload.file.sha256()}, {"parts", Json::array()}};
      for (const std::string& etag : upload.session.etags) {
        body["parts"].push_back({{"partNumber", body["parts"].size() + 1}, {"etag", etag}});
      }
      const std::string& url = upload.session.completion_url;
      const ClientResult result = storage.send(storage.lfs_post(url, body));
      // An old session that cannot be completed, for whatever reason, must not block every later run.
      if (!accepted(result, url, upload, is_transient(result) && !upload.resumed)) return;
      upload.journal.remove();
    }
    if (upload.verify_url.empty()) return;
    HubApi hub{api_.settings(), api_.location()};
    const ClientResult result =
        hub.send(hub.json_post(upload.verify_url, {{"oid", upload.file.sha256()}, {"size", upload.file.size()}}));
    // Not worth a new session: the next batch could take the object that is there for a sound one.
    if (result && result->succeeded()) return;
    throw hub.explain(result, fmt::format("confirm that {} arrived whole", upload.file.path()));
  }

  /// A failure ends the push if it is `fatal`, and otherwise only the session. A store's own words are left out, since
  /// they can quote the signature.
  bool accepted(const ClientResult& result, const std::string& url, LfsUpload& upload, bool fatal) {
    if (result && result->succeeded()) return true;
    const std::string reason =
        fmt::format("{}: cannot send it to {}: {}", upload.file.path(),
                    origin_of(url).transform(&Origin::text).value_or("the store"),
                    result ? fmt::format("HTTP {}", result->status) : api_.printable(result.error().reason));
    if (fatal) throw Error{Kind::environment, "{}; nothing was committed, so push again to go on", reason};
    const std::scoped_lock lock{mutex_};
    upload.refusal = reason;
    return false;
  }

  bool is_refused(const LfsUpload& upload) {
    const std::scoped_lock lock{mutex_};
    return !upload.refusal.empty();
  }

  bool was_last_task(LfsUpload& upload) {
    const std::scoped_lock lock{mutex_};
    return --upload.tasks_left == 0 && upload.refusal.empty();
  }

  const HubApi& api_;
  std::list<LfsUpload> uploads_;
  std::vector<Task> tasks_;
  std::uint64_t bytes_ = 0;
  std::atomic<std::size_t> next_task_{0};
  std::mutex mutex_;
};

}  // namespace

void upload_to_hub_lfs(HubApi& api, std::vector<PushFile> files, bool create_pr) {
  if (files.empty()) return;
  hash_and_drop_copies(files);
  // New addresses are asked for once, and again for as long as that gets further.
  for (bool is_first = true; !files.empty(); is_first = false) {
    std::vector<HubWantedFile> wanted = ask_hub_lfs_batch(api, files, create_pr);
    // A run that was killed just as a file arrived has left its journal.
    for (const PushFile& file : files) {
      if (std::ranges::none_of(wanted, [&](const HubWantedFile& one) { return one.file.sha256() == file.sha256(); })) {
        HubUploadJournal{api.settings(), api.location(), file.sha256()}.remove();
      }
    }
    if (wanted.empty()) return;
    const std::list<LfsUpload> refused = LfsRound{api, std::move(wanted)}.run();
    for (const LfsUpload& upload : refused) upload.journal.remove();
    if (!is_first && refused.size() == files.size()) {
      throw Error{Kind::environment, "{}; nothing was committed, so check any proxy and push again",
                  refused.front().refusal};
    }
    files.clear();
    for (const LfsUpload& upload : refused) {
      log_info("  {}; starting it again", upload.refusal);
      files.push_back(upload.file);
    }
  }
}

}  // namespace slipway
