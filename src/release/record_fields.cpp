#include "release/record_fields.h"

#include <nlohmann/json.hpp>

#include <utility>

#include "release/artifacts.h"
#include "release/names.h"
#include "release/stage_list.h"
#include "release/submission_chat.h"

namespace slipway {
namespace {

std::string_view kind_name(Kind kind) {
  switch (kind) {
    case Kind::check_failed:
      return "check_failed";
    case Kind::bad_input:
      return "bad_input";
    case Kind::not_found:
      return "not_found";
    case Kind::unauthorized:
      return "unauthorized";
    case Kind::overloaded:
      return "overloaded";
    case Kind::interrupted:
      return "interrupted";
    case Kind::environment:
      break;
  }
  return "environment";
}

Json artifact_fields(const Artifact& artifact) {
  const bool stored = artifact.state == Artifact::State::stored;
  const Json written = artifact.finding("target");
  return {{"target", written.is_null() ? Json(artifact.target) : written},
          {"choice", artifact.finding("choice")},
          {"artifact", stored ? Json(artifact.address) : Json{}},
          {"artifact_bytes", artifact.finding("bytes")},
          {"verification", artifact.finding("verification")}};
}

void add_artifact_fields(Database& ledger, const std::string& id, Json& record) {
  Json variants = Json::object();
  record["reward_artifact"] = nullptr;
  for (const Artifact& artifact : read_artifacts(ledger, id)) {
    Json fields = artifact_fields(artifact);
    if (artifact.is_model()) {
      record.update(fields);
    } else if (artifact.is_reward()) {
      record["reward_artifact"] = fields["artifact"];
    } else if (!artifact.incoming) {
      fields["status"] = state_name(artifact.state);
      variants[artifact.name] = std::move(fields);
    }
  }
  record["variants"] = std::move(variants);
}

void add_stage_fields(Database& ledger, const std::string& id, Json& record) {
  Json stages = Json::array();
  Json background = Json::array();
  for (const StageResult& result : read_stages(ledger, id)) {
    Json& list = result.background && (result.status == "pending" || result.status == "running") ? background : stages;
    list.push_back({{"name", result.name},
                    {"status", result.status},
                    {"seconds", result.seconds},
                    {"reused", result.reused},
                    {"error", result.error}});
  }
  record["stages"] = std::move(stages);
  record["background_stages"] = std::move(background);
}

}  // namespace

Json first_facts(const Submission& submission) {
  const SourceOptions& source = submission.source_options;
  Json facts = error_facts(nullptr);
  facts.update({{"model_group", submission.group},
                {"developer_uid", submission.developer},
                {"model_repo", submission.source},
                {"step", source.step},
                {"master_weights", source.master_weights},
                {"average", source.average},
                {"lora", source.lora},
                {"engine", submission.engine},
                {"replicas", submission.replicas},
                {"reward_model", submission.reward},
                {"foreground", false},
                {"gates",
                 {{"max_kl", submission.limits.max_kl},
                  {"max_p95_latency_s", submission.max_p95_latency_s},
                  {"min_family_friendly_score", submission.min_family_friendly_score}}}});
  for (const char* unknown : {"generation_params",
                              "formatter",
                              "reward_formatter",
                              "reward_max_token_input",
                              "url",
                              "model_architecture",
                              "model_num_parameters",
                              "context_length",
                              "chats",
                              "source_digest",
                              "reward_digest",
                              "source_step",
                              "variant_build",
                              "stress_check",
                              "profile",
                              "safety",
                              "family_friendly_score",
                              "family_friendly_standard_error",
                              "num_battles",
                              "num_wins",
                              "win_ratio",
                              "celo_rating"}) {
    facts[unknown] = nullptr;
  }
  const Json chat = chat_settings_json(submission.chat);
  for (const auto& [key, value] : chat.items()) facts[key] = value;
  return facts;
}

Json error_facts(const Error* error) {
  if (error == nullptr) return {{"error", nullptr}, {"error_kind", nullptr}, {"exit_status", nullptr}};
  return {
      {"error", error->what()}, {"error_kind", kind_name(error->kind())}, {"exit_status", exit_status(error->kind())}};
}

void add_ledger_fields(Database& ledger, const std::string& id, Json& record) {
  const auto names = record["status"] == "torndown" ? std::vector<std::string>{} : Names{ledger}.pointing_to(id);
  record["names"] = names;
  record["current"] = !names.empty();
  add_stage_fields(ledger, id, record);
  add_artifact_fields(ledger, id, record);
}

}  // namespace slipway
