#include "release/variants.h"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "base/interrupt.h"
#include "base/progress.h"
#include "release/artifact_builder.h"
#include "release/ledger_patience.h"
#include "release/record_fields.h"
#include "release/stage_list.h"

namespace slipway {
namespace {

std::string variant_task(const std::string& id) { return id + "/variant"; }

std::optional<Artifact> incoming_variant(Database& ledger, const std::string& id) {
  const std::vector<Artifact> artifacts = read_artifacts(ledger, id);
  const auto found = std::ranges::find_if(artifacts, &Artifact::incoming);
  return found == artifacts.end() ? std::nullopt : std::optional{*found};
}

void note_variant_build(Catalog& catalog, const Artifact& variant, std::string_view status,
                        const Error* error = nullptr) {
  Json build{{"name", variant.name}, {"target", variant.target}, {"status", status}};
  build.update(error_facts(error));
  catalog.note(variant.release, {{"variant_build", build}});
}

void drop_variant(PlatformParts& parts, const Artifact& variant, const Error& error) {
  parts.ledger->transaction([&] {
    forget_artifact(*parts.ledger, variant);
    note_variant_build(parts.catalog, variant, "failed", &error);
  });
}

void build_variant(PlatformParts& parts, Artifact variant) {
  log_info("[variant] {} as {}", variant.name, variant.target);
  ArtifactBuilder builder{parts, variant.release};
  try {
    const TaskTurns::Turn turn{parts.building, "waiting for another release to be built"};
    builder.convert(variant);
    builder.verify(variant);
    builder.store(variant);
    record_patiently([&] { note_variant_build(parts.catalog, variant, "done"); });
  } catch (...) {
    throw_if_interrupted();
    const Error error = current_error().within(variant.title() + " failed");
    log_line(error.what());
    builder.abandon(variant);
    record_patiently([&] { drop_variant(parts, variant, error); });
  }
}

}  // namespace

void begin_variant(PlatformParts& parts, const std::string& id, const std::string& name, std::string_view target,
                   bool force) {
  const Artifact variant{
      .release = id, .name = name, .incoming = true, .target = target_name(read_variant(name, target))};
  const std::string status = parts.catalog.status(id);
  const auto is_stored = [](const Artifact& each) { return each.incoming || each.state == Artifact::State::stored; };
  if ((!is_serving(status) && status != "inactive") ||
      !std::ranges::all_of(read_artifacts(*parts.ledger, id), is_stored)) {
    throw Error{Kind::bad_input, "{} is {}; only a release that has passed its stages can have a variant", id, status};
  }
  if (parts.catalog.facts(id).at("source_digest").is_null()) {
    throw Error{Kind::bad_input, "the source of {} was not recorded; ship it again to give it variants", id};
  }
  if (const auto other = incoming_variant(*parts.ledger, id)) {
    if (other->name == name && other->target == variant.target) return;
    throw Error{Kind::bad_input, "{} of {} is still being built; wait for it", other->title(), id};
  }
  if (const auto existing = find_artifact(*parts.ledger, id, name); existing && !force) {
    if (existing->target != variant.target) {
      throw Error{Kind::bad_input, "{} already has {}, as {}; give --force to replace it", id, existing->title(),
                  existing->target};
    }
    note_variant_build(parts.catalog, variant, "done");
    return;
  }
  cancel_variant(parts, id);  // The last one's task may still be writing its last note.
  parts.ledger->transaction([&] {
    save_artifact(*parts.ledger, variant);
    note_variant_build(parts.catalog, variant, "running");
  });
  resume_variant(parts, id);
}

void resume_variant(PlatformParts& parts, const std::string& id) {
  if (const auto variant = incoming_variant(*parts.ledger, id)) {
    parts.start(id, variant_task(id), [&parts, variant] { build_variant(parts, *variant); });
  } else if (Json build = parts.catalog.facts(id).at("variant_build"); build["status"] == "running") {
    // The platform ended between storing it and saying so.
    build["status"] = "done";
    parts.catalog.note(id, {{"variant_build", build}});
  }
}

void cancel_variant(PlatformParts& parts, const std::string& id) {
  parts.tasks.cancel(variant_task(id));
  if (const auto variant = incoming_variant(*parts.ledger, id)) {
    drop_variant(parts, *variant,
                 Error{Kind::bad_input, "{} was torn down before {} was stored", id, variant->title()});
  }
}

}  // namespace slipway
