#include "release/artifact_builder.h"

#include <nlohmann/json.hpp>

#include <ranges>

#include "base/folder.h"
#include "base/hash.h"
#include "base/progress.h"
#include "convert/artifact.h"
#include "jobs/convert.h"
#include "jobs/verify_tensors.h"
#include "release/artifact_store.h"

namespace slipway {
namespace {

/// Limits only choose among the types of gguf:auto.
std::string recipe_of(const std::string& digest, const std::string& target, const TypeLimits& limits) {
  Json parts = Json::array({digest, target});
  if (needs_choice(parse_target(target))) parts.push_back(Json::array({limits.max_kl, limits.max_bytes}));
  return sha256_of(dump_json(parts));
}

Verification compare_reward(const Checkpoint& source, const Checkpoint& copy, std::size_t threads) {
  ThreadPool pool{threads};
  const TensorCheck check = check_tensors(source, copy, pool);
  return {.passed = check.failure.empty(),
          .failure = check.failure,
          .why_no_logits = "it is a reward model",
          .tensors = check.compared};
}

}  // namespace

ArtifactBuilder::ArtifactBuilder(PlatformParts& parts, const std::string& id)
    : parts_{parts},
      id_{id},
      submission_{parts.catalog.submission(id)},
      sources_{parts.catalog, id, parts.options.threads} {}

std::filesystem::path ArtifactBuilder::folder(const Artifact& artifact) const {
  return parts_.staging(id_) / (artifact.is_model() ? "model" : "with-" + artifact.name);
}

const ReleaseSources::Source& ArtifactBuilder::source_of(const Artifact& artifact) {
  return artifact.is_reward() ? sources_.reward() : sources_.model();
}

bool ArtifactBuilder::convert(Artifact& artifact) {
  if (artifact.state == Artifact::State::stored) return false;
  if (artifact.state != Artifact::State::pending && entry_exists(folder(artifact) / receipt_file)) return false;
  artifact.findings.reset();
  artifact.recipe = recipe_of(source_of(artifact).digest, artifact.target, submission_.limits);
  const bool reused = reuse(artifact);
  if (!reused) write(artifact);
  artifact.state = Artifact::State::converted;
  save_artifact(*parts_.ledger, artifact);
  return reused;
}

bool ArtifactBuilder::reuse(Artifact& artifact) {
  for (const Artifact& earlier : stored_with_recipe(*parts_.ledger, artifact.recipe)) {
    try {
      copy_artifact(earlier.address, folder(artifact));
    } catch (const Error& error) {
      if (error.kind() == Kind::interrupted) throw;
      log_info("  cannot reuse the work of {}: {}", earlier.release, error.what());
      continue;
    }
    artifact.findings = earlier.findings;
    log_info("  {}: reused from {}, which was made from the same bytes", artifact.title(), earlier.release);
    return true;
  }
  return false;
}

void ArtifactBuilder::write(Artifact& artifact) {
  ConvertOptions options{.target = parse_target(artifact.target), .threads = parts_.options.threads};
  if (artifact.is_model()) options.limits = submission_.limits;
  options.on_choice = [&](const TypeChoice& choice) {
    artifact.add_findings({{"choice", choice_json(choice)}});
    save_artifact(*parts_.ledger, artifact);
    for (const auto line : std::views::split(tabulate(choice), '\n')) {
      if (!line.empty()) log_info("  {}", std::string_view{line});
    }
  };
  remove_artifact(folder(artifact));
  const Receipt receipt = slipway::convert(source_of(artifact).checkpoint, folder(artifact), options);
  std::uint64_t bytes = 0;
  for (const FileRecord& file : receipt.files) bytes += file.size;
  artifact.add_findings({{"target", receipt.target}, {"bytes", bytes}});
  log_info("  {}: {}, {}", artifact.title(), receipt.target, format_bytes(bytes));
  for (const std::string& note : receipt.notes) log_info("  {}", note);
}

bool ArtifactBuilder::verify(Artifact& artifact) {
  convert(artifact);  // In case the staging folder was cleared between two runs.
  if (artifact.state != Artifact::State::converted) return false;
  // A variant is held to its own type's limit, since it may well be a smaller type than the one that is served.
  const std::optional<double> gate = artifact.is_model() ? submission_.limits.max_kl : std::nullopt;
  const Json earlier = artifact.finding("verification");
  const bool reused = earlier.is_object() && earlier.at("passed") == true && artifact.finding("gate") == Json(gate);
  if (reused) {
    log_info("  {}: these bytes have passed this gate before", artifact.title());
  } else {
    const Checkpoint& source = source_of(artifact).checkpoint;
    const Checkpoint written = open_artifact(folder(artifact));
    const std::size_t threads = parts_.options.threads;
    const Verification found = artifact.is_reward()
                                   ? compare_reward(source, written, threads)
                                   : slipway::verify(source, written, {.max_kl = gate, .threads = threads});
    artifact.add_findings({{"verification", verification_json(found)}, {"gate", gate}});
    if (!found.passed) {
      save_artifact(*parts_.ledger, artifact);
      throw Error{Kind::check_failed, "{}", found.failure};
    }
    log_info("  {}: {}", artifact.title(), summarize(found));
    record_verification(folder(artifact), found);
  }
  artifact.state = Artifact::State::verified;
  save_artifact(*parts_.ledger, artifact);
  return reused;
}

std::string ArtifactBuilder::claim_address(const Artifact& artifact) {
  // The rest stays with the model, even if the platform has another store by now.
  if (!artifact.is_model()) {
    std::string under = address_under(find_artifact(*parts_.ledger, id_, "")->address, artifact.name);
    if (!is_in_s3(under) && entry_exists(under) && !is_folder(under)) {
      throw Error{Kind::bad_input, "{}: is a file of the model itself; give the variant another name", under};
    }
    return under;
  }
  std::string address = parts_.address_for(id_);
  if (is_occupied(address)) {
    throw Error{Kind::bad_input,
                "{}: already holds files that this platform did not put there; submit again for the next version, or "
                "give each SLIPWAY_HOME a --store of its own",
                address};
  }
  return address;
}

void ArtifactBuilder::store(Artifact& artifact) {
  verify(artifact);
  // A platform that was killed just after storing it has left the staged copy.
  if (artifact.state == Artifact::State::stored) clear_staging(artifact);
  if (artifact.state != Artifact::State::verified) return;
  if (artifact.address.empty()) artifact.address = claim_address(artifact);
  save_artifact(*parts_.ledger, artifact);
  put_artifact(folder(artifact), artifact.address);
  parts_.ledger->transaction([&] {
    forget_artifact(*parts_.ledger, artifact);
    artifact.incoming = false;
    artifact.state = Artifact::State::stored;
    save_artifact(*parts_.ledger, artifact);
  });
  clear_staging(artifact);
  log_info("  {}: kept in {}", artifact.title(), artifact.address);
}

void ArtifactBuilder::clear_staging(const Artifact& artifact) {
  std::error_code ignored;
  std::filesystem::remove_all(folder(artifact), ignored);
  std::filesystem::remove(parts_.staging(id_), ignored);
}

void ArtifactBuilder::abandon(const Artifact& artifact) {
  if (artifact.state == Artifact::State::stored) return;
  clear_staging(artifact);
  const bool replaces_one = artifact.incoming && find_artifact(*parts_.ledger, id_, artifact.name);
  if (artifact.address.empty() || replaces_one) return;
  try {
    remove_artifact(artifact.address);
  } catch (const Error& error) {
    log_info("  a part of {} may be left until its teardown: {}", artifact.title(), error.what());
  }
}

}  // namespace slipway
