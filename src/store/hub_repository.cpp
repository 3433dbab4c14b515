#include "store/hub_repository.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <map>
#include <utility>

#include "base/base64.h"

namespace slipway {
namespace {

constexpr std::size_t files_per_preupload = 256;
constexpr std::uint64_t preupload_sample_bytes = 512;
constexpr std::uint64_t max_card_bytes = 10'000'000;
constexpr int max_discussion_pages = 20;

bool is_bare_absence(const ClientResult& result) {
  return result && result->status == 404 && result->header("x-error-code").empty();
}

/// The Hub answers 401 for a repository that is missing or private, so as not to tell them apart.
HubHead::Missing missing_from_hub(const ClientResult& result) {
  if (!result || (result->status != 401 && result->status != 404)) return HubHead::Missing::nothing;
  return result->header("x-error-code") == "RevisionNotFound" ? HubHead::Missing::revision
                                                              : HubHead::Missing::repository;
}

Json preupload_entry(const HubLocation& location, const PushFile& file) {
  std::vector<std::byte> sample(std::min(file.size(), preupload_sample_bytes));
  file.open()->read_at(0, sample);
  return {{"path", path_on_hub(location, file.path())}, {"sample", base64_encode(sample)}, {"size", file.size()}};
}

void sort_by_upload_mode(const Field& reply, const HubLocation& location, std::span<const PushFile> files,
                         HubUploadModes& modes) {
  std::map<std::string, Field> answers;
  for (const Field& answer : reply["files"].items()) answers.emplace(answer["path"].text(), answer);
  for (const PushFile& file : files) {
    const auto found = answers.find(path_on_hub(location, file.path()));
    if (found == answers.end()) reply["files"].fail(fmt::format("lacks {:?}", file.path()));
    if (found->second["shouldIgnore"].flag(false)) {
      modes.ignored.push_back(file.path());
    } else {
      const bool is_large = found->second["uploadMode"].text() == "lfs" && file.size() > 0;
      (is_large ? modes.large_files : modes.inline_files).push_back(file);
    }
  }
}

}  // namespace

std::string path_on_hub(const HubLocation& location, const std::string& path) {
  return location.subfolder.empty() ? path : location.subfolder + '/' + path;
}

HubHead read_hub_head(HubApi& api, const std::string& revision) {
  ClientResult result = api.get(api.url("revision", revision));
  const bool lacks_route = is_bare_absence(result);
  if (lacks_route) result = api.get(api.url("tree", revision));
  HubHead head{.missing = missing_from_hub(result)};
  if (head.missing != HubHead::Missing::nothing) return head;
  if (!lacks_route) {
    api.read(result, "list the files", [&](const Field& reply) {
      head.is_public = !reply["private"].flag(true);
      if (reply["sha"]) head.commit = reply["sha"].text();
      if (reply["sha"] && !is_digest(head.commit, sha1_digits)) reply["sha"].must_be("a commit");
    });
  }
  const std::optional<HubListing> listing = api.client().list(head.commit.empty() ? revision : head.commit);
  if (!listing) throw Error{Kind::environment, "the server does not list the repository's files; check HF_ENDPOINT"};
  const std::string prefix = path_on_hub(api.location(), "");
  for (const auto& [path, file] : *listing) {
    if (path.starts_with(prefix)) head.files.emplace(path.substr(prefix.size()), file);
  }
  return head;
}

void create_hub_repository(HubApi& api, bool is_private) {
  const std::string& repository = api.location().repository;
  const std::size_t slash = repository.find('/');
  Json body{{"name", repository.substr(slash + 1)}, {"organization", repository.substr(0, slash)}};
  // Older servers know only the second, and would take its absence for public.
  if (is_private) body.update({{"visibility", "private"}, {"private", true}});
  const ClientResult result = api.send(api.json_post(api.settings().endpoint + "/api/repos/create", body));
  if (!result || (!result->succeeded() && result->status != 409)) throw api.explain(result, "create the repository");
}

void create_hub_branch(HubApi& api) {
  const ClientResult result = api.send(api.json_post(api.url("branch", api.location().revision), Json::object()));
  if (!result || (!result->succeeded() && result->status != 409)) throw api.explain(result, "create the branch");
}

void validate_hub_card(HubApi& api, const PushFile& card) {
  if (card.size() > max_card_bytes) return;
  const Json body{{"content", read_all(*card.open())}, {"repoType", "model"}};
  const ClientResult result = api.send(api.json_post(api.settings().endpoint + "/api/validate-yaml", body));
  if (result && result->status == 400) throw api.explain(result, "use the metadata at the top of README.md");
}

std::vector<std::int64_t> find_hub_pull_requests(HubApi& api, const std::string& title) {
  std::vector<std::int64_t> numbers;
  bool more = true;
  for (int page = 0; more && page < max_discussion_pages; ++page) {
    const ClientResult result = api.get(fmt::format("{}/api/models/{}/discussions?type=pull_request&status=open&p={}",
                                                    api.settings().endpoint, api.location().repository, page));
    if (result && !result->succeeded() && !is_transient(result)) break;
    more = api.read(result, "list the pull requests", [&](const Field& reply) {
      const std::vector<Field> found = reply["discussions"].items();
      for (const Field& request : found) {
        if (request["title"].text() == title) numbers.push_back(request["num"].integer(0));
      }
      return !found.empty() && std::ssize(found) < reply["count"].integer(0) - reply["start"].integer(0);
    });
  }
  return numbers;
}

HubUploadModes preupload_to_hub(HubApi& api, std::span<const PushFile> files, bool create_pr) {
  const std::string url = api.url("preupload", api.location().revision) + (create_pr ? "?create_pr=1" : "");
  HubUploadModes modes;
  for (std::size_t first = 0; first < files.size(); first += files_per_preupload) {
    const auto some = files.subspan(first, std::min(files_per_preupload, files.size() - first));
    Json entries = Json::array();
    for (const PushFile& file : some) entries.push_back(preupload_entry(api.location(), file));
    api.read(api.send(api.json_post(url, {{"files", std::move(entries)}})), "start the upload",
             [&](const Field& reply) { sort_by_upload_mode(reply, api.location(), some, modes); });
  }
  return modes;
}

}  // namespace slipway
