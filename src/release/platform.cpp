#include "release/platform.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/folder.h"
#include "base/progress.h"
#include "release/adoption.h"
#include "release/artifact_store.h"
#include "release/artifacts.h"
#include "release/ledger.h"
#include "release/leftovers.h"
#include "release/platform_parts.h"
#include "release/release_run.h"
#include "release/replicas.h"
#include "release/stage_list.h"
#include "release/strays.h"
#include "release/variants.h"

namespace slipway {
namespace {

void finish_teardown(PlatformParts& parts, const std::string& id) {
  cancel_variant(parts, id);
  if (find_artifact(*parts.ledger, id, "")->state == Artifact::State::removed) return;
  parts.start(id, id, [&parts, id] {
    try {
      free_artifacts(parts, id);
    } catch (const Error& error) {
      log_info("cannot free its artifacts: {}", error.what());
    }
  });
}

}  // namespace

Platform::Platform(PlatformOptions options) : parts_{std::make_unique<PlatformParts>(std::move(options))} {
  reset_running_stages(database());
  adopt_shipped_folders(catalog(), parts_->options.home);
  clear_abandoned_staging(*parts_);
}

Platform::~Platform() = default;

void Platform::start(std::string url, const std::vector<std::string>& left_alone) {
  url_ = std::move(url);
  for (const auto& [name, id] : parts_->names.targets()) router().point(name, id);
  for (const std::string& id : catalog().ids()) {
    const std::string found = catalog().status(id);
    if (found == "torndown") {
      finish_teardown(*parts_, id);
      continue;
    }
    resume_variant(*parts_, id);
    if (std::ranges::contains(left_alone, id)) continue;
    if (found == "pending") {
      log(id, "The platform has started again, and resumes this release");
      start_stages(*parts_, id);
    }
    if (is_serving(found)) start_restoring(*parts_, id);
  }
  if (options().deployer != "local") start_removing_strays(*parts_);
}

void Platform::extend_records(std::function<void(Json&)> add_fields) { add_fields_ = std::move(add_fields); }

Database& Platform::database() { return *parts_->ledger; }
Catalog& Platform::catalog() { return parts_->catalog; }
Router& Platform::router() { return parts_->router; }
const PlatformOptions& Platform::options() const { return parts_->options; }

std::string Platform::submit(const Submission& submission, const SourceFolders& folders, std::string_view cause,
                             bool takes_id_as_name) {
  check_submission(submission, options());
  const std::scoped_lock lock{parts_->changes};
  ReleaseId id{release_slug(submission.name)};
  id.version = catalog().latest_version(id.slug) + 1;
  // A folder that is there is someone else's. So is a name that looks like this id, since an id would hide it.
  const auto is_taken = [&](const std::string& text) {
    const std::string address = parts_->address_for(text);
    return (!is_in_s3(address) && entry_exists(address)) ||
           database().integer("SELECT 1 FROM releases WHERE name = ?", {text});
  };
  while (is_taken(id.text())) ++id.version;
  if (!takes_id_as_name && catalog().has(submission.name)) {
    throw SubmissionError{
        "the submission",
        {{"model_name",
          fmt::format("{} is a release's id; leave out its version to make the next one", submission.name)}}};
  }
  database().transaction([&] {
    catalog().add(id, submission, folders, "pending", cause, ledger_time());
    if (submission.reward == "default") catalog().note(id.text(), {{"reward_model", options().default_reward}});
  });
  start_stages(*parts_, id.text());
  return id.text();
}

std::string Platform::resolve(const std::string& id_or_name) { return catalog().resolve(id_or_name); }
std::string Platform::status(const std::string& id) { return catalog().status(resolve(id)); }

std::vector<std::string> Platform::serving() {
  std::vector<std::string> ids;
  database().query("SELECT id FROM releases WHERE status IN ('deployed', 'protected') ORDER BY rowid", {},
                   [&](const SqlRow& row) { ids.push_back(row.text(0)); });
  return ids;
}

Json Platform::record(const std::string& id) {
  Json found = catalog().record(id);
  if (is_serving(found["status"].get<std::string>())) found["url"] = url_;
  if (add_fields_) add_fields_(found);
  return found;
}

std::vector<Json> Platform::records() {
  std::vector<Json> found;
  for (const std::string& id : catalog().ids() | std::views::reverse) found.push_back(record(id));
  return found;
}

void Platform::log(const std::string& id, std::string_view line) { parts_->log(resolve(id), line); }

std::string Platform::manifest(const std::string& id) {
  return parts_->deployer->manifest(deployment_of(*parts_, resolve(id)));
}

}  // namespace slipway
