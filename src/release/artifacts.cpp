#include "release/artifacts.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <utility>

namespace slipway {
namespace {

constexpr std::array<std::string_view, 5> artifact_states{"pending", "converted", "verified", "stored", "removed"};

std::vector<Artifact> select_artifacts(Database& ledger, std::string_view clauses, SqlValues values) {
  std::vector<Artifact> found;
  const auto keep = [&](const SqlRow& row) {
    const auto state = std::ranges::find(artifact_states, row.text(4)) - artifact_states.begin();
    found.push_back({row.text(0), row.text(1), row.integer(2) != 0, row.text(3), static_cast<Artifact::State>(state),
                     row.text(5), row.text(6), std::make_shared<Json>(parse_json(row.text(7), "the ledger"))});
  };
  ledger.query(fmt::format("SELECT release, name, incoming, target, state, recipe, address, findings FROM artifacts {}",
                           clauses),
               values, keep);
  return found;
}

}  // namespace

std::string Artifact::title() const {
  if (is_model()) return "the model";
  return is_reward() ? "the reward model" : "the variant " + name;
}

Json Artifact::finding(std::string_view key) const {
  return findings && findings->contains(key) ? findings->at(key) : Json{};
}

void Artifact::add_findings(const Json& changes) {
  Json known = findings ? *findings : Json::object();
  known.update(changes);
  findings = std::make_shared<Json>(std::move(known));
}

std::string_view state_name(Artifact::State state) { return artifact_states.at(std::to_underlying(state)); }

void add_artifacts(Database& ledger, const std::string& id, const Submission& submission) {
  const auto add = [&](std::string_view name, const Target& target) {
    save_artifact(ledger, {.release = id, .name = std::string{name}, .target = target_name(target)});
  };
  add("", submission.target);
  if (submission.reward) add(reward_artifact, {});
  for (const auto& [name, target] : submission.variants) add(name, target);
}

void save_artifact(Database& ledger, const Artifact& artifact) {
  ledger.execute(
      "INSERT OR REPLACE INTO artifacts VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
      {artifact.release, artifact.name, std::int64_t{artifact.incoming}, artifact.target, state_name(artifact.state),
       artifact.recipe, artifact.address, artifact.findings ? dump_json(*artifact.findings) : "{}"});
}

void forget_artifact(Database& ledger, const Artifact& artifact) {
  ledger.execute("DELETE FROM artifacts WHERE release = ? AND name = ? AND incoming = ?",
                 {artifact.release, artifact.name, std::int64_t{artifact.incoming}});
}

std::vector<Artifact> read_artifacts(Database& ledger, const std::string& id) {
  return select_artifacts(ledger, "WHERE release = ? ORDER BY name, incoming", {id});
}

std::optional<Artifact> find_artifact(Database& ledger, const std::string& id, std::string_view name) {
  auto found = select_artifacts(ledger, "WHERE release = ? AND name = ? AND NOT incoming", {id, name});
  return found.empty() ? std::nullopt : std::optional{std::move(found.front())};
}

std::vector<Artifact> stored_with_recipe(Database& ledger, const std::string& recipe) {
  return select_artifacts(ledger, "WHERE recipe = ? AND state = 'stored' ORDER BY rowid DESC", {recipe});
}

}  // namespace slipway
