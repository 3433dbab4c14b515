#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "release/database.h"
#include "release/submission.h"

namespace slipway {

/// No variant can have this name.
inline constexpr std::string_view reward_artifact = "reward.model";

/// One folder with a receipt that a release builds and stores: its model, its reward model or a variant.
struct Artifact {
  /// In the order in which they are reached.
  enum class State { pending, converted, verified, stored, removed };

  std::string release;
  std::string name;       ///< Its subfolder in the store. Empty for the model itself.
  bool incoming = false;  ///< A variant that is being added, and takes the name only once it is stored.
  std::string target;     ///< As it was asked for.
  State state = State::pending;
  std::string recipe;   ///< A digest of all that decides its bytes.
  std::string address;  ///< Set before the first byte is stored, so that what a crash left can be found.

  /// What building it found out: `target` as written, `bytes`, `choice`, `verification` and the `gate` that it had.
  std::shared_ptr<const Json> findings;

  bool is_model() const { return name.empty(); }
  bool is_reward() const { return name == reward_artifact; }
  /// "the model", "the variant gpu"
  std::string title() const;

  /// Null if it is not known.
  Json finding(std::string_view key) const;
  void add_findings(const Json& changes);
};

std::string_view state_name(Artifact::State state);

void add_artifacts(Database& ledger, const std::string& id, const Submission& submission);
void save_artifact(Database& ledger, const Artifact& artifact);
void forget_artifact(Database& ledger, const Artifact& artifact);

/// The model comes first.
std::vector<Artifact> read_artifacts(Database& ledger, const std::string& id);
/// One that is not incoming.
std::optional<Artifact> find_artifact(Database& ledger, const std::string& id, std::string_view name);
/// Those of any release that are in the store, newest first.
std::vector<Artifact> stored_with_recipe(Database& ledger, const std::string& recipe);

}  // namespace slipway
