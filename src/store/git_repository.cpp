#include "store/git_repository.h"

#include <sstream>

#include "base/error.h"
#include "base/file.h"
#include "base/folder.h"
#include "base/hash_source.h"
#include "base/quoting.h"
#include "store/hub_listing.h"

namespace slipway {

GitRepository::GitRepository(const std::filesystem::path& worktree) : git_{worktree}, top_{resolved(worktree)} {
  const std::optional<std::string> found = git_.ask({"rev-parse", "--show-toplevel"});
  if (!found) {
    throw Error{Kind::bad_input, "is not a Git worktree ({}); clone one, or run `git init {}`", git_.complaint(),
                shell_quoted(worktree.native())};
  }
  if (resolved(*found) != top_) {
    throw Error{Kind::bad_input, "is inside the worktree {0}, not its top; write git:{0}:{1}", *found,
                top_.lexically_relative(resolved(*found))};
  }
  turn_.emplace(git_.line({"rev-parse", "--absolute-git-dir"}));
  if (git_.ask({"rev-parse", "--quiet", "--verify", "MERGE_HEAD"})) {
    throw Error{Kind::bad_input, "a merge is under way there; finish or abort it first"};
  }
  has_sha256_ids_ = git_.line({"rev-parse", "--show-object-format"}) == "sha256";
  head_ = git_.ask({"rev-parse", "--quiet", "--verify", "HEAD"}).value_or("");
  if (head_.empty()) return;
  for (const std::string& record : git_records(git_.run({"ls-tree", "-r", "-l", "-z", head_}))) {
    const std::size_t tab = record.find('\t');
    GitBlob& blob = files_[record.substr(tab + 1)];
    std::string type;
    std::istringstream{record.substr(0, tab)} >> blob.mode >> type >> blob.id >> blob.size;
  }
}

std::string GitRepository::blob_id(const ByteSource& content, Progress* progress) const {
  return git_blob_id(content, progress, has_sha256_ids_ ? Hasher::Algorithm::sha256 : Hasher::Algorithm::sha1);
}

std::vector<std::string> GitRepository::write_blobs(const std::vector<SharedBytes>& contents) {
  std::string paths;
  for (std::size_t i = 0; i < contents.size(); ++i) {
    const std::string bytes = read_all(*contents[i]);
    File copy{git_.scratch() / fmt::format("blob-{}", i), File::Mode::update};
    copy.truncate(0);
    copy.write_at(0, std::as_bytes(std::span{bytes}));
    paths += copy.path().native() + '\n';
  }
  std::istringstream lines{git_.run({"hash-object", "-w", "--no-filters", "--stdin-paths"}, {paths})};
  std::vector<std::string> ids(contents.size());
  for (std::string& id : ids) lines >> id;
  return ids;
}

std::set<std::string> GitRepository::tracked_by_lfs(const std::vector<std::string>& paths,
                                                    const std::string& attributes) {
  const GitBlob blob{write_blobs({bytes_in_memory(".gitattributes", attributes)}).front()};
  GitInput input{.index = draft_index({{".gitattributes", blob}})};
  for (const std::string& path : paths) input.text += path + '\0';
  const std::vector<std::string> fields = git_records(
      git_.run({"-c", "core.attributesFile=/dev/null", "check-attr", "--cached", "-z", "--stdin", "filter"}, input));
  std::set<std::string> tracked;
  for (std::size_t i = 0; i + 2 < fields.size(); i += 3) {
    if (fields[i + 2] == "lfs") tracked.insert(fields[i]);
  }
  return tracked;
}

std::set<std::string> GitRepository::modified_files() {
  if (head_.empty()) return {};
  const std::vector<std::string> paths =
      git_records(git_.run({"diff", "--name-only", "--no-renames", "-z", head_, "--"}));
  return {paths.begin(), paths.end()};
}

std::multimap<std::string, std::string> GitRepository::staged_blobs() {
  std::multimap<std::string, std::string> staged;
  for (const std::string& record : git_records(git_.run({"ls-files", "--stage", "-z"}))) {
    std::string path = record.substr(record.find('\t') + 1);
    std::string mode;
    std::string id;
    std::istringstream{record} >> mode >> id;
    const auto committed = files_.find(path);
    if (committed == files_.end() || committed->second.id != id) staged.emplace(std::move(path), std::move(id));
  }
  return staged;
}

std::string GitRepository::make_commit(const GitChanges& changes, const std::string& message) {
  std::vector<std::string> command{"commit-tree", git_.line({"write-tree"}, {.index = draft_index(changes)})};
  if (!head_.empty()) command.insert(command.end(), {"-p", head_});
  if (git_.ask({"config", "--type=bool", "commit.gpgsign"}) == "true") command.emplace_back("-S");
  return git_.line(command, {message});
}

void GitRepository::update_index(const GitChanges& changes) {
  git_.run({"update-index", "-z", "--index-info"}, {index_records(changes)});
}

void GitRepository::move_head(const std::string& commit) {
  git_.run({"update-ref", "-m", "slipway push", "HEAD", commit, head_});
}

std::filesystem::path GitRepository::draft_index(const GitChanges& changes) {
  std::filesystem::path index = git_.scratch() / "index";
  git_.run({"read-tree", head_.empty() ? "--empty" : head_}, {.index = index});
  git_.run({"update-index", "-z", "--index-info"}, {index_records(changes), index});
  return index;
}

std::string GitRepository::index_records(const GitChanges& changes) const {
  const GitBlob removal{.id = std::string(has_sha256_ids_ ? sha256_digits : sha1_digits, '0'), .mode = "0"};
  std::string records;
  for (const auto& [path, change] : changes) {
    const GitBlob& blob = change ? *change : removal;
    records += fmt::format("{} {}\t{}{}", blob.mode, blob.id, path, '\0');
  }
  return records;
}

}  // namespace slipway
