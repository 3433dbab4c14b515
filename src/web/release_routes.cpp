#include "web/release_routes.h"

#include <nlohmann/json.hpp>

#include <utility>

#include "base/strings.h"
#include "chat/remote/engine_server.h"
#include "release/safety.h"
#include "store/source_fence.h"
#include "web/gatekeeper.h"

namespace slipway {
namespace {

std::string asked_by(std::string_view action, const Caller& caller) {
  return caller.owner ? fmt::format("{} by {}", action, *caller.owner) : std::string{action};
}

HttpResponse refusal_with_fields(const SubmissionError& error) {
  HttpResponse response = error_response(http_status(error.kind()), error.what());
  Json document = parse_json(response.body, "an error");
  for (const FieldProblem& problem : error.problems()) {
    document["error"]["fields"].push_back({{"field", problem.field}, {"message", problem.message}});
  }
  response.body = dump_json(document);
  return response;
}

/// Throws SubmissionError, with what the platform would refuse among the other problems.
Submission read_posted_submission(const ApiCall& call, const PlatformOptions& options, const SourceFolders& folders) {
  constexpr std::string_view origin = "the submission";
  const Json document = parse_submission_text(call.body, origin);
  SubmissionRules rules{.has_default_reward = options.default_reward.has_value()};
  if (folders) {
    rules.check = [&](std::string_view field, const std::string& value) {
      if (field != "engine") {
        check_source_allowed(value, *folders);
      } else if (value.contains("://") && value != options.engine) {
        refuse_to_lend_key(engine_key_variable);
      }
    };
  } else {
    rules.base = std::filesystem::current_path();
  }
  return read_submission(document, origin, rules);
}

HttpResponse post_release(Platform& platform, const ApiCall& call) {
  const SourceFolders folders = call.caller.is_local ? SourceFolders{} : platform.options().source_folders;
  try {
    Submission submission = read_posted_submission(call, platform.options(), folders);
    if (call.caller.owner) submission.developer = call.caller.owner;
    const std::string id = platform.submit(submission, folders, asked_by("submitted", call.caller));
    return json_response(platform.record(id), 201);
  } catch (const SubmissionError& error) {
    return refusal_with_fields(error);
  }
}

std::int64_t log_cursor(const ApiCall& call) {
  const std::string text = call.query("after").value_or("0");
  if (const auto cursor = parse_integer<std::int64_t>(text)) return *cursor;
  throw Error{Kind::bad_input, "'after' must be the cursor of an earlier answer, not {}", json_quoted(text)};
}

void add_release_views(Api& api, Platform& platform) {
  const auto view = [&](std::string_view path, Access access, std::function<Json(const ApiCall&)> read) {
    api.add({"GET", fmt::format("/api/releases{}", path), access,
             [read = std::move(read)](const ApiCall& call) { return json_response(read(call)); }});
  };
  view("", Access::user, [&](const ApiCall&) { return Json{{"releases", platform.records()}}; });
  view("/{id}", Access::user, [&](const ApiCall& call) {
    const std::string id = platform.resolve(call.id);
    Json record = platform.record(id);
    record["history"] = platform.catalog().history(id);
    return record;
  });
  view("/{id}/logs", Access::admin,
       [&](const ApiCall& call) { return platform.catalog().log_after(call.id, log_cursor(call)); });
  view("/{id}/flagged", Access::admin, [&](const ApiCall& call) {
    return Json{{"flagged", flagged_replies(platform.database(), platform.resolve(call.id))}};
  });
  view("/{id}/manifest", Access::admin,
       [&](const ApiCall& call) { return Json{{"manifest", platform.manifest(call.id)}}; });
}

void add_release_actions(Api& api, Platform& platform) {
  using Act = std::function<void(const std::string& id, const Field& body, const std::string& cause)>;
  const auto action = [&](std::string_view name, Act act) {
    api.add({"POST", fmt::format("/api/releases/{{id}}/{}", name), Access::admin,
             [&platform, name, act = std::move(act)](const ApiCall& call) {
               const std::string id = platform.resolve(call.id);
               act(id, call.json(), asked_by(name, call.caller));
               return json_response(platform.record(id));
             }});
  };
  using Text = const std::string&;
  action("promote", [&](Text id, const Field&, Text cause) { platform.promote(id, cause); });
  action("redeploy", [&](Text id, const Field&, Text cause) { platform.redeploy(id, cause); });
  action("deactivate",
         [&](Text id, const Field& body, Text cause) { platform.deactivate(id, body["force"].flag(false), cause); });
  action("teardown",
         [&](Text id, const Field& body, Text cause) { platform.teardown(id, body["force"].flag(false), cause); });
  action("scale", [&](Text id, const Field& body, Text) { platform.scale(id, body["replicas"].integer(0)); });
  action("variants", [&](Text id, const Field& body, Text) {
    platform.add_variant(id, body["name"].text(), body["target"].text(), body["force"].flag(false));
  });
  api.add({"POST", "/api/releases/{id}/rollback", Access::admin, [&](const ApiCall& call) {
             return json_response(platform.record(platform.rollback(call.id, asked_by("rollback", call.caller))));
           }});
}

}  // namespace

void add_release_routes(Api& api, Platform& platform) {
  api.add({"POST", "/api/releases", Access::admin, [&](const ApiCall& call) { return post_release(platform, call); }});
  add_release_views(api, platform);
  add_release_actions(api, platform);
}

}  // namespace slipway
