#include "release/leftovers.h"

#include <algorithm>

#include "base/file_lock.h"
#include "base/folder.h"
#include "release/artifact_store.h"
#include "release/artifacts.h"

namespace slipway {
namespace {

bool will_resume(PlatformParts& parts, const std::string& id) {
  const std::string status = parts.catalog.status(id);
  const auto is_unfinished = [](const Artifact& artifact) { return artifact.state < Artifact::State::stored; };
  return status != "failed" && status != "torndown" &&
         std::ranges::any_of(read_artifacts(*parts.ledger, id), is_unfinished);
}

}  // namespace

void free_artifacts(PlatformParts& parts, const std::string& id) {
  std::vector<Artifact> artifacts = read_artifacts(*parts.ledger, id);
  const Artifact& model = artifacts.front();
  if (model.state == Artifact::State::removed) return;
  remove_artifact(parts.staging(id));
  // The others lie under the model.
  if (!model.address.empty()) remove_artifact(model.address);
  parts.ledger->transaction([&] {
    for (Artifact& artifact : artifacts) {
      artifact.state = Artifact::State::removed;
      save_artifact(*parts.ledger, artifact);
    }
  });
}

void clear_abandoned_staging(PlatformParts& parts) {
  const std::filesystem::path staging = parts.options.home / "staging";
  if (!is_folder(staging)) return;
  for (const std::string& name : list_folder(staging)) {
    // The other kind is from a `ship` that had no ledger, which locks its folder while it runs.
    const bool is_abandoned = parts.catalog.has(name)
                                  ? !will_resume(parts, name)
                                  : name.starts_with("slipway-work-") && !FileLock::is_held(staging / name);
    std::error_code ignored;
    if (is_abandoned) std::filesystem::remove_all(staging / name, ignored);
  }
}

}  // namespace slipway
