#include "release/adoption.h"

#include <nlohmann/json.hpp>
#include <sys/stat.h>

#include <algorithm>
#include <tuple>
#include <vector>

#include "base/field.h"
#include "base/folder.h"
#include "base/progress.h"
#include "convert/receipt.h"
#include "release/artifact_store.h"
#include "release/artifacts.h"
#include "release/ledger.h"
#include "release/release_sources.h"
#include "release/stage_list.h"

namespace slipway {
namespace {

void adopt_folder(Catalog& catalog, const ReleaseId& id, const std::filesystem::path& folder) {
  const std::filesystem::path receipt_path = folder / receipt_file;
  const Field receipt{receipt_path, std::make_shared<const Json>(read_receipt(receipt_path))};
  if (!receipt["verification"]["passed"].flag(false)) receipt["verification"].fail("has not passed");
  std::int64_t bytes = 0;
  for (const Field& file : receipt["files"].items()) bytes += file["size"].integer(0, INT64_MAX >> 20);
  const std::string target = receipt["target"].text();
  const Submission submission{.source = folder, .name = id.slug, .target = parse_target(target)};
  const std::string key = id.text();
  const Json model_facts = servable_model_facts(open_checkpoint(folder));
  struct stat written{};
  ::stat(receipt_path.c_str(), &written);

  Database& ledger = catalog.ledger();
  ledger.transaction([&] {
    if (catalog.has(key)) return;  // Another process was first.
    catalog.add(id, submission, {}, "inactive", "found in the home", ledger_time(written.st_mtime));
    catalog.note(key, model_facts);
    Artifact model{.release = key, .target = target, .state = Artifact::State::stored, .address = folder};
    model.add_findings(
        {{"bytes", bytes}, {"choice", receipt["choice"].json()}, {"verification", receipt["verification"].json()}});
    save_artifact(ledger, model);
    for (const std::string_view name : {stage::fetch, stage::convert, stage::verify, stage::store}) {
      save_stage(ledger, key, {.name = std::string{name}, .status = "done"});
    }
  });
}

}  // namespace

void adopt_shipped_folders(Catalog& catalog, const std::filesystem::path& home) {
  const std::filesystem::path releases = home / "releases";
  if (!is_folder(releases)) return;
  std::vector<ReleaseId> unknown;
  for (const std::string& name : list_folder(releases)) {
    const std::optional<ReleaseId> id = ReleaseId::parse(name);
    if (id && release_slug(id->slug) == id->slug && !catalog.has(name)) unknown.push_back(*id);
  }
  std::ranges::sort(unknown, {}, [](const ReleaseId& id) { return std::tie(id.slug, id.version); });
  for (const ReleaseId& id : unknown) {
    try {
      adopt_folder(catalog, id, releases / id.text());
    } catch (const Error& error) {
      if (error.kind() == Kind::interrupted) throw;
      log_info("Leaving {} out of the ledger: {}", releases / id.text(), error.what());
    }
  }
}

}  // namespace slipway
