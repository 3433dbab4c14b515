#include "release/replicas.h"

#include <nlohmann/json.hpp>

#include "base/interrupt.h"
#include "release/artifacts.h"
#include "release/submission_chat.h"

namespace slipway {

Deployment recorded_deployment(Catalog& catalog, const std::string& id, const PlatformOptions& options) {
  const std::optional<Artifact> model = find_artifact(catalog.ledger(), id, "");
  if (!model || model->state != Artifact::State::stored) {
    throw Error{Kind::bad_input, "{} is {}, and has no artifact in the store", id, catalog.status(id)};
  }
  const Submission submission = catalog.submission(id);
  const Json settings = given_fields(chat_settings_json(submission.chat));
  const std::optional<Artifact> reward = find_artifact(catalog.ledger(), id, reward_artifact);
  const Json reward_bytes = reward ? reward->finding("bytes") : Json{};
  return {.id = id,
          .artifact = model->address,
          .artifact_bytes = model->finding("bytes").get<std::uint64_t>(),
          .target = model->target,
          .reward = reward.transform([](const Artifact& found) { return found.address; }),
          .reward_bytes = reward_bytes.is_number() ? reward_bytes.get<std::uint64_t>() : 0,
          .config = settings.is_null() ? "" : dump_json(settings),
          .engine = submission.engine.value_or(options.engine),
          .replicas = catalog.facts(id).at("replicas").get<std::size_t>(),
          .threads = options.threads};
}

Deployment deployment_of(PlatformParts& parts, const std::string& id) {
  Deployment deployment = recorded_deployment(parts.catalog, id, parts.options);
  deployment.api_key = parts.replica_key;
  return deployment;
}

void run_deployment(PlatformParts& parts, const std::string& id, const Deployment& deployment) {
  parts.deployer->deploy(deployment, {.log = [&parts, id](std::string_view line) { parts.log(id, line); },
                                      .throw_if_cancelled = throw_if_interrupted});
}

void start_replicas(PlatformParts& parts, const std::string& id) {
  const TaskTurns::Turn turn{parts.turns_of(id).replicas};
  const Deployment deployment = deployment_of(parts, id);
  run_deployment(parts, id, deployment);
  parts.catalog.note(id, {{"engine", deployment.engine}});
}

void route_to_replicas(PlatformParts& parts, const std::string& id, Router::Audience audience) {
  parts.router.add(id, [&parts, id] { return parts.deployer->endpoints(id); }, audience);
}

void stop_replicas(PlatformParts& parts, const std::string& id) {
  parts.router.remove(id);
  parts.deployer->remove(id);
}

}  // namespace slipway
