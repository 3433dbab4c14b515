#pragma once

#include <functional>
#include <optional>
#include <string>

#include "base/error.h"
#include "base/http_client.h"
#include "store/hub.h"
#include "store/hub_listing.h"
#include "store/hub_settings.h"
#include "store/retries.h"

namespace slipway {

/// Asks the Hub, or a mirror that has only some of its routes, about one repository. For one thread at a time.
class HubClient {
 public:
  HubClient(HubSettings settings, HubLocation location);

  /// The commit that the location's revision stands for, and its files' names if the server gives them. Without
  /// `patient` the first failure is final.
  HubRevision resolve(bool patient);

  /// Nothing if the server has no listing.
  std::optional<HubListing> list(const std::string& commit);

  struct Answer {
    std::optional<HubFile> file;
    bool certain = true;  ///< A mirror's bare 404 does not show that the repository lacks the file.
  };
  Answer ask_about(const std::string& commit, const std::string& path);

  struct Range {
    std::uint64_t offset = 0;
    std::optional<std::uint64_t> size;  ///< Nothing for the rest of the file. Never 0.
  };
  /// One attempt at a file's bytes. Each attempt starts at the Hub, since redirects' addresses expire.
  ClientResult read(const std::string& commit, const std::string& path, Range range, const BodySink& sink);

  /// One attempt at any request, through its redirects. Only the Hub's own origin gets the token.
  ClientResult follow(ClientRequest request, const BodySink& sink = {});

  /// Says why a request for `subject` failed and what to do.
  Error explain(const ClientResult& result, std::string_view subject) const;

  /// ENDPOINT/api/models/REPOSITORY/ROUTE/REVISION
  std::string api_url(std::string_view route, const std::string& revision) const;

 private:
  std::string file_url(const std::string& revision, const std::string& path) const;
  /// Throws unless the answer is a success, or could come from a server that lacks the file or the route.
  ClientResponse ask(const std::string& method, const std::string& url, Retries retries = Retries{});
  Error explain_missing_revision(const ClientResponse& response);

  HubSettings settings_;
  HubLocation location_;
  std::string host_;  ///< For messages: the endpoint without any password.
  HttpClient http_;
};

}  // namespace slipway
