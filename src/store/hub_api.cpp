#include "store/hub_api.h"

#include <nlohmann/json.hpp>

#include <utility>

#include "base/quoting.h"
#include "base/url.h"
#include "store/secrets.h"

namespace slipway {
namespace {

/// The Hub explains a refusal in a header, in an `error`, or in a list of `errors`.
std::string reason_given_by_hub(const ClientResponse& response) {
  if (response.headers.contains("x-error-message")) return response.header("x-error-message");
  try {
    const Field reply = Field::parse("", response.body);
    for (const char* key : {"error", "message"}) {
      if (reply[key].is_text()) return reply[key].text();
    }
    std::vector<std::string> messages;
    for (const Field& error : reply["errors"].items()) messages.push_back(error["message"].text());
    return format_list(messages);
  } catch (const Error&) {
    return "";
  }
}

}  // namespace

HubApi::HubApi(const HubSettings& settings, const HubLocation& location)
    : settings_{settings},
      location_{location},
      host_{origin_of(settings.endpoint)->text()},
      client_{settings, location} {}

std::string HubApi::page(std::string_view path) const {
  return fmt::format("{}/{}/{}", host_, location_.repository, path);
}

ClientRequest HubApi::json_post(std::string address, const Json& body) const {
  return {.method = "POST",
          .url = std::move(address),
          .headers = {{"Content-Type", "application/json"}},
          .body = dump_json(body),
          .silence_timeout_s = 2 * settings_.download_timeout_s};
}

ClientRequest HubApi::lfs_post(std::string address, const Json& body) const {
  ClientRequest request = json_post(std::move(address), body);
  request.headers["Accept"] = request.headers["Content-Type"] = "application/vnd.git-lfs+json";
  return request;
}

ClientResult HubApi::get(const std::string& address) {
  const ClientRequest request{.url = address, .silence_timeout_s = settings_.metadata_timeout_s};
  return Retries{}.run([&] { return client_.follow(request); });
}

ClientResult HubApi::send(const ClientRequest& request) {
  return Retries{hub_upload_attempts}.run([&] { return client_.follow(request); });
}

Error HubApi::explain(const ClientResult& result, std::string_view action) const {
  if (!result) {
    return Error{Kind::environment, "cannot {} at {}: {}; push again to go on", action, host_,
                 printable(result.error().reason)};
  }
  const std::string reason = printable(reason_given_by_hub(*result));
  const std::string what = fmt::format("cannot {}: {} answered HTTP {}{}", action, host_, result->status,
                                       reason.empty() ? "" : fmt::format(" ({})", reason));
  if (result->status == 401 || result->status == 403) {
    return Error{Kind::unauthorized, "{}; {}", what,
                 settings_.authorization.empty()
                     ? "set HF_TOKEN to a token that may write there"
                     : "check that your token (HF_TOKEN) may write there, or propose the change with --create-pr"};
  }
  if (result->status == 400 || result->status == 413 || result->status == 422)
    return Error{Kind::bad_input, "{}", what};
  return Error{Kind::environment, "{}; push again later to go on", what};
}

std::string HubApi::printable(std::string text) const {
  text = without_secret(std::move(text), settings_.authorization.substr(settings_.authorization.find(' ') + 1));
  for (std::size_t at = 0; (at = text.find("://", at)) != text.npos; ++at) {
    const std::size_t end = text.find_first_of(" \"'\n", at);
    const std::size_t query = text.find('?', at);
    if (query < end) text.erase(query, end - query);
  }
  return one_line(text, 600);
}

}  // namespace slipway
