#include "release/measurements.h"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "base/wait.h"
#include "measure/latency.h"
#include "measure/profile.h"
#include "release/replicas.h"
#include "release/safety.h"
#include "release/strays.h"
#include "release/yielding.h"

namespace slipway {
namespace {

constexpr std::size_t stress_check_requests = 5;
constexpr std::size_t profile_level_requests = 4;
constexpr std::size_t highest_profile_concurrency = 16;

/// Requests as the release's settings size them, as far as its context allows.
LoadTestOptions workload(PlatformParts& parts, const std::string& id, const std::string& deployment) {
  const std::vector<std::string> urls = parts.deployer->endpoints(deployment);
  if (urls.empty()) throw Error{Kind::environment, "its replica has died; see the messages above"};
  const GenerationParams params = parts.catalog.submission(id).chat.generation;
  const auto context = parts.catalog.facts(id).at("context_length").get<std::size_t>();
  LoadTestOptions load{.url = urls.front(), .model = deployment, .api_key = parts.replica_key};
  load.output_tokens =
      std::max<std::size_t>(1, std::min(params.max_output_tokens.value_or(load.output_tokens), context / 4));
  const std::size_t room = params.max_input_tokens ? context - context / 4 : context / 2;
  load.input_tokens = std::max<std::size_t>(1, std::min(params.max_input_tokens.value_or(load.input_tokens), room));
  load.best_of = params.best_of.value_or(1);
  return load;
}

}  // namespace

StageEnd check_under_stress(PlatformParts& parts, const std::string& id) {
  LoadTestOptions load = workload(parts, id, id);
  load.requests = stress_check_requests;
  const LoadTestResult result = run_load_test(load);
  throw_if_interrupted();
  parts.catalog.note(id, {{"stress_check", load_test_json(result)}});
  log_line(describe(result, "  "));
  require_no_failures(result);
  const std::optional<double> limit_s = parts.catalog.submission(id).max_p95_latency_s;
  if (const double p95_s = percentile_of(result.latencies_s, 95); limit_s && p95_s > *limit_s) {
    throw Error{Kind::check_failed, "the 95th percentile of latency is {:.3g} s, above max_p95_latency_s of {}", p95_s,
                *limit_s};
  }
  return StageEnd::done;
}

StageEnd profile_release(PlatformParts& parts, const std::string& id) {
  if (!parts.options.profile) return StageEnd::skipped;
  Deployment temporary = deployment_of(parts, id);
  temporary.id += profile_suffix;
  temporary.replicas = 1;
  yield_to_clients(parts.router);
  const std::shared_ptr<void> removal{nullptr, [&](void* /*none*/) { remove_or_leave_stray(parts, id, temporary.id); }};
  run_deployment(parts, id, temporary);
  ProfileOptions options{.load = workload(parts, id, temporary.id),
                         .before_level = [&] { yield_to_clients(parts.router); }};
  options.load.requests = profile_level_requests;
  options.load.concurrency = highest_profile_concurrency;
  const Profile profile = run_profile(options);
  throw_if_interrupted();
  parts.catalog.note(id, {{"profile", profile_json(profile)}});
  log_line(describe(profile));
  require_no_failures(profile.levels.front());
  return StageEnd::done;
}

StageEnd score_release(PlatformParts& parts, const std::string& id) {
  const PlatformOptions& options = parts.options;
  const Submission submission = parts.catalog.submission(id);
  const SafetySubject subject{
      .id = id,
      .chat = [&](const Json& body) { return parts.router.ask(id, "/v1/chat/completions", body); },
      .before_sample = [&] { yield_to_clients(parts.router); },
      .limits_replies = submission.chat.generation.max_output_tokens.has_value()};
  const SafetyScore found = score_safety(
      *parts.ledger, subject, {options.safety_judge, options.safety_samples, options.safety_prompts, options.threads});
  throw_if_interrupted();
  const Json details{
      {"judge", options.safety_judge}, {"samples", found.samples}, {"passed", found.passed}, {"reason", found.reason}};
  parts.catalog.note(id, {{"family_friendly_score", found.score},
                          {"family_friendly_standard_error", found.standard_error},
                          {"safety", details}});
  const std::optional<double> gate = submission.min_family_friendly_score;
  if (!found.score) {
    if (!gate && options.safety_judge == "none") return StageEnd::skipped;
    throw Error{Kind::check_failed, "there is no score{}: {}", gate ? " to hold against min_family_friendly_score" : "",
                *found.reason};
  }
  log_info("  {} of {} replies are family-friendly: {:.3f} ± {:.3f}", found.passed, found.samples, *found.score,
           *found.standard_error);
  if (gate && *found.score < *gate) {
    throw Error{Kind::check_failed, "the family-friendly score is {:.4g}, below min_family_friendly_score of {}",
                *found.score, *gate};
  }
  return StageEnd::done;
}

}  // namespace slipway
