#include "store/push.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "base/error_context.h"
#include "store/git_address.h"
#include "store/git_push.h"
#include "store/hub_push.h"
#include "store/push_listing.h"
#include "store/push_plan.h"
#include "store/s3_address.h"
#include "store/s3_push.h"
#include "store/secrets.h"

namespace slipway {
namespace {

std::unique_ptr<PushStore> open_push_store(const std::string& destination, const PushOptions& options) {
  if (options.message && options.message->find_first_not_of(" \t\r\n") == std::string::npos) {
    throw Error{Kind::bad_input, "--message is empty; say what the commit is, or leave the flag out"};
  }
  if (destination.starts_with("hf://")) return open_hub_push(destination, options);
  if (options.create_pr || options.is_private) {
    throw Error{Kind::bad_input, "{} is for a Hub repository, and {:?} does not start with hf://",
                options.create_pr ? "--create-pr" : "--private", without_login(destination)};
  }
  if (is_s3_address(destination)) return open_s3_store(destination, options);
  if (is_git_address(destination)) return open_git_store(destination, options);
  throw Error{Kind::bad_input,
              "{:?} is not a destination; write hf://org/name[@branch][/subfolder], s3://bucket/prefix or "
              "git:WORKTREE[:SUBFOLDER]",
              without_login(destination)};
}

}  // namespace

std::string commit_summary(const PushOptions& options) { return options.message.value_or("Upload with Slipway"); }

void check_push(const std::string& destination, const PushOptions& options) { open_push_store(destination, options); }

PushResult push(const std::filesystem::path& folder, const std::string& destination, const PushOptions& options) {
  const std::unique_ptr<PushStore> store = open_push_store(destination, options);
  LocalFiles local = list_for_push(folder, options);
  return within(destination, [&] {
    const PushPlan plan = plan_push(local.files, *store, options.add_only);
    PushResult result{.deleted = plan.deletions, .left_out = std::move(local.left_out)};
    if (!options.dry_run) result.commit = store->apply(plan);
    for (const PushFile& file : plan.uploads) {
      const bool ignored = std::ranges::contains(result.commit.ignored, file.path());
      (ignored ? result.left_out : result.uploaded).push_back(file.path());
      if (!ignored) result.uploaded_bytes += file.size();
    }
    for (const PushFile& file : plan.unchanged) result.skipped.push_back(file.path());
    return result;
  });
}

PushResult preview_push(const std::vector<std::string>& paths, const std::string& destination, PushOptions options) {
  options.dry_run = true;
  const std::unique_ptr<PushStore> store = open_push_store(destination, options);
  const StoredFiles stored = within(destination, [&] { return store->list(); });
  PushResult result{.uploaded = paths};
  if (!options.add_only) result.deleted = foresee_deletions(paths, stored);
  return result;
}

}  // namespace slipway
