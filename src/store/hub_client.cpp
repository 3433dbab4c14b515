#include "store/hub_client.h"

#include <utility>

#include "base/url.h"

namespace slipway {
namespace {

constexpr int max_redirects = 10;
constexpr int max_pages = 1000;

std::string next_page(const ClientResponse& response) {
  const std::string links = response.header("link");
  const std::size_t relation = links.find("rel=\"next\"");
  if (relation == std::string::npos) return "";
  const std::size_t start = links.rfind('<', relation) + 1;
  return links.substr(start, links.find('>', start) - start);
}

/// Empty unless the tag can name a file in the cache.
std::string usable_etag(const ClientResponse& response) {
  std::string tag = response.header(response.headers.contains("x-linked-etag") ? "x-linked-etag" : "etag");
  if (tag.starts_with("W/")) tag.erase(0, 2);
  std::erase(tag, '"');
  return tag.size() <= 128 && !tag.starts_with('.') && url_encode(tag, "=+:") == tag ? tag : "";
}

}  // namespace

HubClient::HubClient(HubSettings settings, HubLocation location)
    : settings_{std::move(settings)}, location_{std::move(location)}, host_{origin_of(settings_.endpoint)->text()} {}

HubRevision HubClient::resolve(bool patient) {
  const Retries retries = patient ? Retries{} : Retries{1};
  const ClientResponse reply = ask("GET", api_url("revision", location_.revision), retries);
  if (auto revision = reply.succeeded() ? read_revision_reply(reply.body) : std::nullopt) return *revision;

  const ClientResponse head = ask("HEAD", file_url(location_.revision, "config.json"), retries);
  // The Hub names the commit even where it lacks the file.
  const std::string commit = head.header("x-repo-commit");
  if (is_digest(commit, sha1_digits)) return {.commit = commit};
  if (!head.succeeded()) throw explain_missing_revision(head);
  if (is_digest(location_.revision, sha1_digits)) return {.commit = location_.revision};
  throw Error{Kind::environment,
              "{} does not say which commit '{}' is, so it does not act as a Hub; check HF_ENDPOINT and any proxy, or "
              "give the commit as the revision",
              host_, location_.revision};
}

std::optional<HubListing> HubClient::list(const std::string& commit) {
  HubListing listing;
  std::string url = api_url("tree", commit) + "?recursive=true&expand=false";
  for (int pages = 0; !url.empty(); ++pages) {
    const ClientResponse reply = ask("GET", url);
    auto page = reply.succeeded() ? read_tree_reply(reply.body) : std::nullopt;
    if (!page || pages == max_pages) return std::nullopt;
    listing.merge(*page);
    url = next_page(reply);
  }
  return listing;
}

HubClient::Answer HubClient::ask_about(const std::string& commit, const std::string& path) {
  const ClientResponse head = ask("HEAD", file_url(commit, path));
  if (head.status == 404) return {.certain = head.header("x-error-code") == "EntryNotFound"};
  if (head.status >= 400) throw explain(head, path);
  HubFile file{.etag = usable_etag(head), .size = head.number("x-linked-size")};
  if (!file.size && head.succeeded()) file.size = head.number("content-length");
  if (file.etag.empty()) {
    throw Error{Kind::environment, "{} gives no usable ETag for {}, so it does not act as a Hub; check HF_ENDPOINT",
                host_, path};
  }
  return {.file = file};
}

ClientResult HubClient::read(const std::string& commit, const std::string& path, Range range, const BodySink& sink) {
  ClientRequest request{.url = file_url(commit, path), .silence_timeout_s = settings_.download_timeout_s};
  const std::string last = range.size ? std::to_string(range.offset + *range.size - 1) : "";
  if (range.offset > 0 || range.size) request.headers["Range"] = fmt::format("bytes={}-{}", range.offset, last);
  return follow(request, sink);
}

Error HubClient::explain(const ClientResult& result, std::string_view subject) const {
  if (!result) return Error{Kind::environment, "cannot get {} from {}: {}", subject, host_, result.error().reason};
  const std::string code = result->header("x-error-code");
  const std::string_view token_advice = settings_.authorization.empty()
                                            ? "set HF_TOKEN to a token that may read it"
                                            : "check that your token (HF_TOKEN) is valid and may read it";
  if (code == "GatedRepo") {
    return Error{Kind::unauthorized, "the repository is gated; ask for access at {}/{}, and {}", host_,
                 location_.repository, token_advice};
  }
  if (code == "RevisionNotFound") {
    return Error{Kind::not_found, "the repository has no branch, tag or commit '{}'", location_.revision};
  }
  if (code == "RepoNotFound") {
    return Error{Kind::not_found, "{} has no such repository; check the name, or if it is private, {}", host_,
                 token_advice};
  }
  if (result->status == 401 || result->status == 403) {
    return Error{
        Kind::unauthorized, "{} refused {} with HTTP {}; check the name, and {}", host_, subject, result->status,
        token_advice};
  }
  if (result->status == 404) return Error{Kind::not_found, "{} does not have {}", host_, subject};
  return Error{Kind::environment, "{} answered HTTP {} for {}; try again later", host_, result->status, subject};
}

/// A mirror may answer a bare 404 for a missing repository and for a missing revision alike.
Error HubClient::explain_missing_revision(const ClientResponse& response) {
  if (response.status != 404) return explain(response, "the repository");
  const bool exists = location_.revision != "main" && ask("HEAD", file_url("main", "config.json")).status < 400;
  return explain(ClientResponse{.headers = {{"x-error-code", exists ? "RevisionNotFound" : "RepoNotFound"}}}, "");
}

std::string HubClient::file_url(const std::string& revision, const std::string& path) const {
  return fmt::format("{}/{}/resolve/{}/{}", settings_.endpoint, location_.repository, url_encode(revision),
                     url_encode(path, "/"));
}

std::string HubClient::api_url(std::string_view route, const std::string& revision) const {
  return fmt::format("{}/api/models/{}/{}/{}", settings_.endpoint, location_.repository, route, url_encode(revision));
}

ClientResult HubClient::follow(ClientRequest request, const BodySink& sink) {
  request.headers["Accept-Encoding"] = "identity";
  std::string commit;
  for (int redirects = 0; redirects <= max_redirects; ++redirects) {
    request.headers.erase("Authorization");
    if (!settings_.authorization.empty() && origin_of(request.url) == origin_of(settings_.endpoint)) {
      request.headers["Authorization"] = settings_.authorization;
    }
    ClientResult result = http_.send(request, sink);
    if (!result) return result;
    // The Hub describes a file on the redirect. The host that stores it has tags of its own.
    if (commit.empty()) commit = result->header("x-repo-commit");
    result->headers["x-repo-commit"] = commit;
    const bool described = request.method == "HEAD" && result->headers.contains("x-linked-etag");
    if (result->redirect.empty() || described) return result;
    request.url = result->redirect;
  }
  return std::unexpected{ClientFailure{"it redirects without end"}};
}

ClientResponse HubClient::ask(const std::string& method, const std::string& url, Retries retries) {
  const ClientRequest request{.method = method, .url = url, .silence_timeout_s = settings_.metadata_timeout_s};
  ClientResult result = follow(request);
  while (retries.wait_after(result)) result = follow(request);
  const std::string code = result ? result->header("x-error-code") : "";
  if (!result || is_transient(result) || code == "GatedRepo" || code == "RepoNotFound" || code == "RevisionNotFound") {
    throw explain(result, "the list of files");
  }
  return *result;
}

}  // namespace slipway
