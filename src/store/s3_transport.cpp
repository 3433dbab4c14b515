#include "store/s3_transport.h"

#include <aws/core/Aws.h>
#include <aws/core/client/ClientConfiguration.h>
#include <aws/core/http/HttpClient.h>
#include <aws/core/http/standard/StandardHttpRequest.h>
#include <aws/core/http/standard/StandardHttpResponse.h>

#include <iterator>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "base/environment.h"

namespace slipway {
namespace {

/// Over plain HTTP the signer would hash each upload a third time, though the Content-MD5 that it signs already binds
/// the content. So a PUT shows it https, and goes out as it was addressed.
class SdkRequest final : public Aws::Http::Standard::StandardHttpRequest {
 public:
  SdkRequest(const Aws::Http::URI& uri, Aws::Http::HttpMethod method)
      : StandardHttpRequest{uri, method}, scheme_{uri.GetScheme()}, port_{uri.GetPort()} {
    if (method == Aws::Http::HttpMethod::HTTP_PUT) GetUri().SetScheme(Aws::Http::Scheme::HTTPS);
  }

  std::string url() const {
    Aws::Http::URI uri = GetUri();
    uri.SetScheme(scheme_);
    uri.SetPort(port_);
    return uri.GetURIString();
  }

 private:
  Aws::Http::Scheme scheme_;
  std::uint16_t port_;
};

class SdkTransport final : public Aws::Http::HttpClient {
 public:
  explicit SdkTransport(double timeout_s) : timeout_s_{timeout_s} {}

  std::shared_ptr<Aws::Http::HttpResponse> MakeRequest(
      const std::shared_ptr<Aws::Http::HttpRequest>& request, Aws::Utils::RateLimits::RateLimiterInterface* /*reading*/,
      Aws::Utils::RateLimits::RateLimiterInterface* /*writing*/) const override {
    S3Exchange unlinked;  // The SDK's own requests, for credentials.
    const auto* link = request->GetContinueRequestHandler().target<S3ExchangeLink>();
    S3Exchange& exchange = link != nullptr ? *link->exchange : unlinked;
    ClientResult result = std::unexpected{ClientFailure{"the request was given up"}};
    try {
      result = send(translate(dynamic_cast<const SdkRequest&>(*request), exchange), exchange.sink);
    } catch (...) {
      exchange.thrown = std::current_exception();
    }

    auto response = std::make_shared<Aws::Http::Standard::StandardHttpResponse>(request);
    if (result) {
      response->SetResponseCode(static_cast<Aws::Http::HttpResponseCode>(result->status));
      for (const auto& [name, value] : result->headers) response->AddHeader(name, value);
      response->GetResponseBody() << std::exchange(result->body, {});
    } else {
      response->SetClientErrorType(Aws::Client::CoreErrors::NETWORK_CONNECTION);
      response->SetClientErrorMessage(result.error().reason);
    }
    exchange.result = std::move(result);
    return response;
  }

 private:
  ClientRequest translate(const SdkRequest& request, const S3Exchange& exchange) const {
    ClientRequest plain{.method = Aws::Http::HttpMethodMapper::GetNameForHttpMethod(request.GetMethod()),
                        .url = request.url(),
                        .silence_timeout_s = timeout_s_,
                        .streamed_body = exchange.body};
    plain.authorities = environment_value({"AWS_CA_BUNDLE"});
    for (const auto& [name, value] : request.GetHeaders()) plain.headers[name] = value;
    if (const auto& body = request.GetContentBody()) {
      body->clear();
      body->seekg(0);
      plain.body.assign(std::istreambuf_iterator<char>{*body}, {});
    }
    if (exchange.outlasts_signals) plain.throw_if_cancelled = [] {};
    return plain;
  }

  ClientResult send(const ClientRequest& request, const BodySink& sink) const {
    std::unique_ptr<slipway::HttpClient> client;
    if (const std::scoped_lock lock{mutex_}; !idle_.empty()) {
      client = std::move(idle_.back());
      idle_.pop_back();
    }
    if (!client) client = std::make_unique<slipway::HttpClient>();
    ClientResult result = client->send(request, sink);
    const std::scoped_lock lock{mutex_};
    idle_.push_back(std::move(client));
    return result;
  }

  double timeout_s_;
  mutable std::mutex mutex_;
  mutable std::vector<std::unique_ptr<slipway::HttpClient>> idle_;
};

class SdkTransportFactory final : public Aws::Http::HttpClientFactory {
 public:
  std::shared_ptr<Aws::Http::HttpClient> CreateHttpClient(
      const Aws::Client::ClientConfiguration& settings) const override {
    const double asked_s = static_cast<double>(settings.requestTimeoutMs) / 1000;
    return std::make_shared<SdkTransport>(asked_s > 0 ? asked_s : ClientRequest{}.silence_timeout_s);
  }

  std::shared_ptr<Aws::Http::HttpRequest> CreateHttpRequest(const Aws::String& uri, Aws::Http::HttpMethod method,
                                                            const Aws::IOStreamFactory& streams) const override {
    return CreateHttpRequest(Aws::Http::URI{uri}, method, streams);
  }

  std::shared_ptr<Aws::Http::HttpRequest> CreateHttpRequest(const Aws::Http::URI& uri, Aws::Http::HttpMethod method,
                                                            const Aws::IOStreamFactory& streams) const override {
    auto request = std::make_shared<SdkRequest>(uri, method);
    request->SetResponseStreamFactory(streams);
    return request;
  }
};

Aws::SDKOptions sdk_options() {
  Aws::SDKOptions options;
  options.httpOptions.httpClientFactory_create_fn = [] { return std::make_shared<SdkTransportFactory>(); };
  options.httpOptions.compliantRfc3986Encoding = true;
  options.httpOptions.initAndCleanupCurl = false;
  options.cryptoOptions.initAndCleanupOpenSSL = false;
  return options;
}

std::mutex sdk_mutex;
int sdk_users = 0;

}  // namespace

S3Sdk::S3Sdk() {
  const std::scoped_lock lock{sdk_mutex};
  if (sdk_users++ == 0) Aws::InitAPI(sdk_options());
}

S3Sdk::~S3Sdk() {
  const std::scoped_lock lock{sdk_mutex};
  if (--sdk_users == 0) Aws::ShutdownAPI(sdk_options());
}

}  // namespace slipway
