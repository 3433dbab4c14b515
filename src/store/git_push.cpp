#include "store/git_push.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/folder.h"
#include "base/interrupt.h"
#include "base/staged_output.h"
#include "store/copy_bytes.h"
#include "store/git_address.h"
#include "store/git_attributes.h"
#include "store/git_repository.h"
#include "store/git_uploads.h"
#include "store/lfs_objects.h"
#include "store/lfs_pointer.h"

namespace slipway {
namespace {

namespace fs = std::filesystem;

const std::string attributes_name = ".gitattributes";

/// Writes objects, pointers and the commit without git-lfs, so that a large file is hashed once. HEAD moves last, and a
/// push that was cut off before that is finished by the next.
class GitStore final : public PushStore {
 public:
  GitStore(fs::path worktree, std::string prefix, std::string message)
      : worktree_{std::move(worktree)}, prefix_{std::move(prefix)}, message_{std::move(message)} {}

  StoredFiles list() override {
    StoredFiles files;
    for (const auto& [path, blob] : repository_.emplace(worktree_).files()) {
      if (!path.starts_with(prefix_)) continue;
      files[path.substr(prefix_.size())] = blob.size > max_lfs_pointer_bytes ? std::optional{blob.size} : std::nullopt;
    }
    return files;
  }

  bool holds(const PushFile& file, Progress& progress) override {
    const GitBlob& blob = repository_->files().at(prefix_ + file.path());
    if (blob.size == file.size() && repository_->blob_id(*file.open(), &progress) == blob.id) return true;
    return blob.size <= max_lfs_pointer_bytes &&
           repository_->blob_id(*lfs_pointer_for(file.sha256(&progress), file.size())) == blob.id;
  }

  PushCommit apply(const PushPlan& plan) override {
    if (plan.uploads.empty() && plan.deletions.empty()) return {};
    Git& git = repository_->git();
    if (!git.ask({"var", "GIT_COMMITTER_IDENT"}) || !git.ask({"var", "GIT_AUTHOR_IDENT"})) {
      throw Error{Kind::bad_input, "Git does not know who commits; set user.name and user.email with `git config`"};
    }
    std::vector<GitUpload> uploads;
    GitChanges changes;
    for (const PushFile& file : plan.uploads) changes[uploads.emplace_back(prefix_ + file.path(), file).path];
    for (const std::string& path : plan.deletions) changes[prefix_ + path];

    const std::string attributes = choose_storage(uploads, changes);
    const std::set<std::string> in_place = check_worktree(*repository_, uploads, changes);
    check_index(*repository_, uploads, changes, in_place);
    if (changes_attributes(attributes)) check_staged_attributes(*repository_, attributes);
    store_objects(uploads);
    add_blobs(uploads, attributes, changes);
    plan.require_unchanged();
    const std::string commit = repository_->make_commit(changes, message_);

    // As in a checkout, the worktree gets the content where Git has the LFS filter, and otherwise the pointers.
    const bool has_filter = git.ask({"config", "filter.lfs.process"}) || git.ask({"config", "filter.lfs.clean"});
    std::map<std::string, SharedBytes> contents;
    for (const GitUpload& upload : uploads) {
      if (!in_place.contains(upload.path)) contents[upload.path] = has_filter ? upload.file.open() : upload.blob();
    }
    if (changes.contains(attributes_name)) contents[attributes_name] = bytes_in_memory(attributes_name, attributes);
    write_worktree(contents, changes);
    repository_->move_head(commit);
    if (std::ranges::any_of(uploads, &GitUpload::in_lfs) && !(has_filter && git.ask({"lfs", "update"}))) {
      log_info("  warning: `git push` sends the large files only once `git lfs install` has worked in {}", worktree_);
    }
    return {.id = commit};
  }

 private:
  /// The worktree's, so that a rule that is not committed yet stays.
  std::string present_attributes() {
    const fs::path path = repository_->top() / attributes_name;
    if (is_symlink(path)) throw Error{Kind::bad_input, "{}: is a link, which Git does not read; replace it", path};
    if (entry_exists(path)) return read_all(*open_file(path));
    const auto committed = repository_->files().find(attributes_name);
    return committed == repository_->files().end() ? ""
                                                   : repository_->git().run({"cat-file", "blob", committed->second.id});
  }

  /// Decides which files go to LFS, and returns the .gitattributes that says so.
  std::string choose_storage(std::vector<GitUpload>& uploads, const GitChanges& changes) {
    std::vector<std::string> paths;
    for (const auto& [path, change] : changes) paths.push_back(path);
    for (const auto& [path, blob] : repository_->files()) paths.push_back(path);
    std::string attributes = present_attributes();
    const std::set<std::string> before = repository_->tracked_by_lfs(paths, attributes);
    std::set<std::string> tracked = before;
    const auto add_rules = [&](const auto& spell) {
      const std::size_t size = attributes.size();
      for (const GitUpload& upload : uploads) {
        const auto rule = lfs_rule_for(upload.path, upload.file.size());
        if (rule && !tracked.contains(upload.path)) add_attributes_line(attributes, spell(*rule, upload.path));
      }
      if (attributes.size() > size) tracked = repository_->tracked_by_lfs(paths, attributes);
    };
    add_rules([](const std::string& rule, const std::string& /*path*/) { return rule; });
    // For a file whose usual line is there, but overruled by a later one.
    add_rules([](const std::string& /*rule*/, const std::string& path) { return lfs_rule_for_path(path); });

    for (GitUpload& upload : uploads) {
      upload.in_lfs = tracked.contains(upload.path) && upload.file.size() > 0;
      if (upload.in_lfs || !lfs_rule_for(upload.path, upload.file.size())) continue;
      throw Error{Kind::bad_input, "a rule in a .gitattributes keeps {} out of Git LFS; remove that rule", upload.path};
    }
    // A file that was committed as it is would look modified under a new rule, and fail `git lfs fsck`.
    for (const auto& [path, blob] : repository_->files()) {
      if (!tracked.contains(path) || before.contains(path) || changes.contains(path) || !is_plain_file(blob)) continue;
      add_attributes_line(attributes, plain_rule_for_path(path));
    }
    return attributes;
  }

  bool is_plain_file(const GitBlob& blob) {
    if (!blob.mode.starts_with("100") || blob.size == 0) return false;
    return blob.size > max_lfs_pointer_bytes ||
           !repository_->git().run({"cat-file", "blob", blob.id}).starts_with("version https://git-lfs");
  }

  bool changes_attributes(const std::string& attributes) const {
    const auto committed = repository_->files().find(attributes_name);
    if (committed == repository_->files().end()) return !attributes.empty();
    return committed->second.id != repository_->blob_id(*bytes_in_memory(attributes_name, attributes));
  }

  void store_objects(const std::vector<GitUpload>& uploads) {
    const fs::path objects = lfs_objects_folder(repository_->git());
    std::vector<PushFile> files;
    std::uint64_t bytes = 0;
    for (const GitUpload& upload : uploads) {
      if (upload.in_lfs) bytes += files.emplace_back(upload.file).size();
    }
    hash_push_files(files);
    Progress progress{"storing", bytes, Progress::Unit::bytes};
    for (const PushFile& file : files) {
      const std::string& sha256 = file.sha256();
      const fs::path object = lfs_object_path(objects, sha256);
      if (std::error_code missing; fs::file_size(object, missing) == file.size() && is_sound_lfs_object(object)) {
        remove_abandoned_staging(object.parent_path());
        progress.advance(file.size());
        continue;
      }
      StagedOutput output{object.parent_path(), StagedOutput::Scope::files, {sha256}};
      output.require_space(file.size());
      copy_bytes(*file.open(), output.create(sha256), progress);
      file.require_unchanged();
      output.commit();
    }
  }

  void add_blobs(const std::vector<GitUpload>& uploads, const std::string& attributes, GitChanges& changes) {
    std::vector<SharedBytes> contents;
    contents.reserve(uploads.size() + 1);
    for (const GitUpload& upload : uploads) contents.push_back(upload.blob());
    contents.push_back(bytes_in_memory(attributes_name, attributes));
    const std::vector<std::string> ids = repository_->write_blobs(contents);
    for (std::size_t i = 0; i < uploads.size(); ++i) changes[uploads[i].path] = GitBlob{ids[i]};
    if (changes_attributes(attributes)) changes[attributes_name] = GitBlob{ids.back()};
  }

  /// Nothing is put in place until all is written, and until the index has shown that no other Git command is at work.
  void write_worktree(const std::map<std::string, SharedBytes>& contents, const GitChanges& changes) {
    std::set<std::string> replaceable;
    std::uint64_t bytes = 0;
    for (const auto& [path, change] : changes) {
      if (!change || contents.contains(path)) replaceable.insert(path);
    }
    for (const auto& [path, content] : contents) bytes += content->size();
    StagedOutput output{repository_->top(), StagedOutput::Scope::files, replaceable};
    output.require_space(bytes);
    Progress progress{"checking out", bytes, Progress::Unit::bytes};
    for (const auto& [path, content] : contents) copy_bytes(*content, output.create(path), progress);
    output.sync();
    throw_if_interrupted();
    repository_->update_index(changes);
    output.commit();
  }

  fs::path worktree_;
  std::string prefix_;  ///< The subfolder with a slash, or empty.
  std::string message_;
  std::optional<GitRepository> repository_;
};

}  // namespace

std::unique_ptr<PushStore> open_git_store(const std::string& destination, const PushOptions& options) {
  const GitAddress address = parse_git_address(destination);
  std::string message = commit_summary(options) + '\n';
  if (!options.description.empty()) message += '\n' + options.description + '\n';
  return std::make_unique<GitStore>(address.worktree, address.prefix, message);
}

}  // namespace slipway
