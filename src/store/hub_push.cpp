#include "store/hub_push.h"

#include <algorithm>
#include <set>
#include <utility>

#include "store/hub_commit_body.h"
#include "store/hub_lfs_upload.h"
#include "store/hub_repository.h"
#include "store/model_files.h"
#include "store/secrets.h"
#include "store/weights_sets.h"

namespace slipway {
namespace {

constexpr int max_hub_rebases = 10;

bool hub_file_is(const HubFile& stored, const PushFile& file, Progress* progress = nullptr) {
  if (is_digest(stored.etag, sha256_digits)) return stored.etag == file.sha256(progress);
  return is_digest(stored.etag, sha1_digits) && stored.etag == file.git_sha1(progress);
}

/// The Hub writes .gitattributes itself, so that does not count.
std::set<std::string> paths_that_differ(const HubListing& a, const HubListing& b) {
  std::set<std::string> paths;
  for (const auto& [one, other] : {std::pair{&a, &b}, std::pair{&b, &a}}) {
    for (const auto& [path, file] : *one) {
      const auto found = other->find(path);
      if (found == other->end() || found->second.etag != file.etag) paths.insert(path);
    }
  }
  paths.erase(".gitattributes");
  return paths;
}

class HubPush final : public PushStore {
 public:
  HubPush(const HubSettings& settings, const HubLocation& location, PushOptions options)
      : api_{settings, location}, options_{std::move(options)} {
    const std::string message = commit_summary(options_);
    const std::size_t start = message.find_first_not_of(" \t\r\n");
    const std::size_t end = std::min(message.find_first_of("\r\n", start), message.size());
    summary_ = message.substr(start, end - start);
    description_ = message.substr(std::min(message.find_first_not_of("\r\n", end), message.size()));
    if (!description_.empty() && !options_.description.empty()) description_ += "\n\n";
    description_ += options_.description;
  }

  StoredFiles list() override {
    base_ = read_hub_head(api_, branch());
    if (base_.missing != HubHead::Missing::nothing && branch() != "main") {
      if (options_.create_pr || branch().starts_with("refs/")) {
        throw Error{Kind::not_found, "the repository has no '{}'; check the name and your token (HF_TOKEN)", branch()};
      }
      base_ = read_hub_head(api_, "main");  // Where the new branch will start.
      needs_branch_ = true;
    }
    refuse_if_public(base_);
    StoredFiles stored;
    for (const auto& [path, file] : base_.files) stored.emplace(path, file.size);
    return stored;
  }

  bool holds(const PushFile& file, Progress& progress) override {
    return hub_file_is(base_.files.at(file.path()), file, &progress);
  }

  PushCommit apply(const PushPlan& plan) override {
    plan_ = &plan;
    const auto card = std::ranges::find(plan.uploads, "README.md", &PushFile::path);
    if (card != plan.uploads.end() && api_.location().subfolder.empty()) validate_hub_card(api_, *card);
    create_what_is_missing();
    modes_ = preupload_to_hub(api_, plan.uploads, options_.create_pr);
    refuse_ignored_model();
    const bool changes = modes_.ignored.size() < plan.uploads.size() || !plan.deletions.empty();
    PushCommit made = changes ? publish() : PushCommit{};
    made.ignored = modes_.ignored;
    return made;
  }

 private:
  const std::string& branch() const { return api_.location().revision; }

  void refuse_if_public(const HubHead& head) const {
    if (!options_.is_private || !head.is_public) return;
    throw Error{Kind::bad_input,
                "--private was given, but the repository is public; make it private in its settings, or leave the flag "
                "out"};
  }

  void refuse_ignored_model() const {
    for (const std::string& path : modes_.ignored) {
      if (!weights_set_of(path) && !is_side_file(std::filesystem::path{path}.filename().native())) continue;
      throw Error{Kind::bad_input, "the repository's .gitignore keeps out {}, which is part of the model; edit it",
                  path};
    }
  }

  void create_what_is_missing() {
    const bool needs_repository = base_.missing == HubHead::Missing::repository;
    if (needs_repository) create_hub_repository(api_, options_.is_private);
    if (needs_branch_) create_hub_branch(api_);
    if (needs_repository || needs_branch_) rebase(read_hub_head(api_, branch()));
  }

  /// The plan still holds on a newer commit, unless that changed one of its files or brought weights that it would
  /// supersede.
  void rebase(HubHead head) {
    refuse_if_public(head);
    if (const auto path = plan_->first_concerned(paths_that_differ(base_.files, head.files))) {
      throw Error{Kind::environment, "another commit changed {} meanwhile, so nothing was committed; push again",
                  *path};
    }
    base_ = std::move(head);
  }

  PushCommit publish() {
    if (auto open = options_.create_pr ? find_pull_request() : std::nullopt) {
      log_info("  an open pull request already makes this change");
      return *open;
    }
    upload_to_hub_lfs(api_, modes_.large_files, options_.create_pr);
    Retries retries{hub_upload_attempts};
    for (int rebases = 0;;) {
      plan_->require_unchanged();
      const ClientResult result = send_commit();
      if (result && result->succeeded()) return read_commit(result);
      const bool branch_moved = result && (result->status == 412 || result->status == 409);
      if (!branch_moved && !is_transient(result)) throw api_.explain(result, "commit");
      const bool again = branch_moved ? ++rebases <= max_hub_rebases : retries.wait_after(result);
      // A commit whose reply was lost may have landed all the same.
      if (auto landed = options_.create_pr ? find_pull_request() : find_commit_or_rebase()) return *landed;
      if (branch_moved && options_.create_pr) rebase(read_hub_head(api_, branch()));
      if (!again) throw api_.explain(result, "commit");
    }
  }

  ClientResult send_commit() {
    const HubLocation& location = api_.location();
    HubCommitBody body{summary_, description_, base_.commit};
    for (const std::string& path : plan_->deletions) body.add_deletion(path_on_hub(location, path));
    for (const PushFile& file : modes_.inline_files) body.add_inline_file(path_on_hub(location, file.path()), file);
    for (const PushFile& file : modes_.large_files) body.add_large_file(path_on_hub(location, file.path()), file);
    Progress progress{"committing", body.size(), Progress::Unit::bytes};
    const auto read_at = [&](std::uint64_t offset, std::span<std::byte> out) {
      body.read_at(offset, out);
      progress.set(offset + out.size());
    };
    return api_.client().follow({.method = "POST",
                                 .url = api_.url("commit", branch()) + (options_.create_pr ? "?create_pr=1" : ""),
                                 .headers = {{"Content-Type", "application/x-ndjson"}},
                                 .silence_timeout_s = 2 * api_.settings().download_timeout_s,
                                 .streamed_body = StreamedBody{body.size(), read_at}});
  }

  PushCommit read_commit(const ClientResult& result) const {
    return api_.read(result, "tell whether the commit landed", [&](const Field& reply) {
      const auto text = [&](const char* key) { return reply[key] ? api_.printable(reply[key].text()) : ""; };
      return PushCommit{api_.printable(reply["commitOid"].text()), text("commitUrl"), text("pullRequestUrl")};
    });
  }

  bool has_our_changes(const HubListing& files) const {
    const auto is_there = [&](const PushFile& file) {
      const auto found = files.find(file.path());
      return found != files.end() && hub_file_is(found->second, file);
    };
    return std::ranges::none_of(plan_->deletions, [&](const std::string& path) { return files.contains(path); }) &&
           std::ranges::all_of(modes_.inline_files, is_there) && std::ranges::all_of(modes_.large_files, is_there);
  }

  std::optional<PushCommit> find_commit_or_rebase() {
    HubHead head = read_hub_head(api_, branch());
    if (head.missing != HubHead::Missing::nothing) return std::nullopt;
    if (has_our_changes(head.files)) return PushCommit{head.commit, api_.page("commit/" + head.commit)};
    rebase(std::move(head));
    return std::nullopt;
  }

  /// An open one of our title that makes this change to the folder, and no other.
  std::optional<PushCommit> find_pull_request() {
    const std::size_t changes = modes_.inline_files.size() + modes_.large_files.size() + plan_->deletions.size();
    for (const std::int64_t number : find_hub_pull_requests(api_, summary_)) {
      const HubHead head = read_hub_head(api_, fmt::format("refs/pr/{}", number));
      if (paths_that_differ(base_.files, head.files).size() != changes || !has_our_changes(head.files)) continue;
      return PushCommit{head.commit, api_.page("commit/" + head.commit),
                        api_.page(fmt::format("discussions/{}", number))};
    }
    return std::nullopt;
  }

  HubApi api_;
  PushOptions options_;
  std::string summary_;
  std::string description_;
  HubHead base_;  ///< What the commit will be made on.
  bool needs_branch_ = false;
  const PushPlan* plan_ = nullptr;
  HubUploadModes modes_;
};

}  // namespace

std::unique_ptr<PushStore> open_hub_push(const std::string& destination, const PushOptions& options) {
  const std::optional<HubLocation> location = parse_hub_location(destination);
  if (!location) {
    throw Error{Kind::bad_input, "{:?} is not a place on the Hub; write hf://org/name[@branch][/subfolder]",
                without_login(destination)};
  }
  if (is_digest(location->revision, sha1_digits)) {
    throw Error{Kind::bad_input, "{}: a commit cannot be pushed to; name a branch", destination};
  }
  for (const std::filesystem::path& part : std::filesystem::path{location->subfolder}) {
    if (part != ".git" && part != ".cache") continue;
    throw Error{Kind::bad_input, "{}: the Hub takes no files under {}; choose another subfolder", destination, part};
  }
  const HubSettings settings = HubSettings::from_environment();
  if (settings.offline) {
    throw Error{Kind::bad_input, "{}: HF_HUB_OFFLINE or TRANSFORMERS_OFFLINE is set; unset it to push", destination};
  }
  return std::make_unique<HubPush>(settings, *location, options);
}

}  // namespace slipway
