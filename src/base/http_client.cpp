#include "base/http_client.h"

#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <exception>

#include "base/authorities.h"
#include "base/environment.h"
#include "base/error.h"
#include "base/interrupt.h"
#include "base/progress.h"
#include "base/strings.h"
#include "base/url.h"

namespace slipway {
namespace {

constexpr std::size_t max_body_bytes = 64'000'000;
constexpr long connect_timeout_s = 20;
constexpr int poll_interval_ms = 50;

void choose_authorities(CURL* easy, std::optional<std::string> file) {
  if (!file) file = trusted_authorities();
  const auto folder = environment_value({"SSL_CERT_DIR"});
  if (file) curl_easy_setopt(easy, CURLOPT_CAINFO, file->c_str());
  if (file) curl_easy_setopt(easy, CURLOPT_PROXY_CAINFO, file->c_str());
  if (folder) curl_easy_setopt(easy, CURLOPT_CAPATH, folder->c_str());
  if (folder) curl_easy_setopt(easy, CURLOPT_PROXY_CAPATH, folder->c_str());
}

/// libcurl reads the proxy variables itself, except for HTTP_PROXY in capitals.
void choose_proxy(CURL* easy, const Origin& origin) {
  const auto plain_proxy = environment_value({"http_proxy", "HTTP_PROXY"});
  if (origin.is_loopback()) {
    curl_easy_setopt(easy, CURLOPT_PROXY, "");
  } else if (origin.scheme == "http" && plain_proxy) {
    curl_easy_setopt(easy, CURLOPT_PROXY, plain_proxy->c_str());
  }
}

void throw_if_abandoned(const ClientRequest& request) {
  request.throw_if_cancelled ? request.throw_if_cancelled() : throw_if_interrupted();
}

/// One request on its way, and what has arrived of its response.
class Transfer {
 public:
  Transfer(CURLM* multi, const ClientRequest& request, const Origin& origin, const BodySink& sink)
      : multi_{multi}, sink_{sink}, request_{request} {
    if (easy_ == nullptr) throw std::bad_alloc{};
    for (const auto& [name, value] : request.headers) {
      header_lines_ = curl_slist_append(header_lines_, fmt::format("{}: {}", name, value).c_str());
    }
    curl_easy_setopt(easy_, CURLOPT_URL, request.url.c_str());
    curl_easy_setopt(easy_, CURLOPT_CUSTOMREQUEST, request.method.c_str());
    if (request.method == "HEAD") curl_easy_setopt(easy_, CURLOPT_NOBODY, 1L);
    if (!request.body.empty()) {
      curl_easy_setopt(easy_, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
      curl_easy_setopt(easy_, CURLOPT_POSTFIELDS, request.body.data());
    }
    if (request.streamed_body) stream_body(request.streamed_body->size);
    curl_easy_setopt(easy_, CURLOPT_HTTPHEADER, header_lines_);
    curl_easy_setopt(easy_, CURLOPT_USERAGENT, "slipway/" SLIPWAY_VERSION);
    curl_easy_setopt(easy_, CURLOPT_NOSIGNAL, 1L);
    // Without this, giving up on a request waits for its name lookup to end.
    curl_easy_setopt(easy_, CURLOPT_QUICK_EXIT, 1L);
    curl_easy_setopt(easy_, CURLOPT_CONNECTTIMEOUT, connect_timeout_s);
    curl_easy_setopt(easy_, CURLOPT_BUFFERSIZE, 512L * 1024);
    curl_easy_setopt(easy_, CURLOPT_ERRORBUFFER, detail_.data());
    curl_easy_setopt(easy_, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(easy_, CURLOPT_WRITEDATA, this);
    choose_authorities(easy_, request.authorities);
    choose_proxy(easy_, origin);
    curl_multi_add_handle(multi_, easy_);
  }
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;

  ~Transfer() {
    curl_multi_remove_handle(multi_, easy_);
    curl_easy_cleanup(easy_);
    curl_slist_free_all(header_lines_);
  }

  ClientResult finish() {
    int running = 0;
    while (curl_multi_perform(multi_, &running) == CURLM_OK && running > 0) {
      throw_if_abandoned(request_);
      if (silence_.seconds() > request_.silence_timeout_s) {
        return std::unexpected{
            ClientFailure{fmt::format("nothing arrived for {} s", request_.silence_timeout_s), true}};
      }
      curl_multi_poll(multi_, nullptr, 0, poll_interval_ms, nullptr);
    }
    if (thrown_) std::rethrow_exception(thrown_);
    int queued = 0;
    const CURLMsg* outcome = curl_multi_info_read(multi_, &queued);
    const CURLcode code = outcome == nullptr ? CURLE_FAILED_INIT : outcome->data.result;
    if (code != CURLE_OK) return std::unexpected{describe(code)};
    read_head();
    return std::move(response_);
  }

 private:
  void stream_body(std::uint64_t size) {
    header_lines_ = curl_slist_append(header_lines_, "Expect:");  // Saves a round trip, or a second's wait for none.
    curl_easy_setopt(easy_, CURLOPT_UPLOAD, 1L);
    curl_easy_setopt(easy_, CURLOPT_INFILESIZE_LARGE, static_cast<curl_off_t>(size));
    curl_easy_setopt(easy_, CURLOPT_UPLOAD_BUFFERSIZE, 512L * 1024);
    curl_easy_setopt(easy_, CURLOPT_READFUNCTION, on_read);
    curl_easy_setopt(easy_, CURLOPT_READDATA, this);
    curl_easy_setopt(easy_, CURLOPT_SEEKFUNCTION, on_seek);
    curl_easy_setopt(easy_, CURLOPT_SEEKDATA, this);
  }

  static std::size_t on_read(char* data, std::size_t /*one*/, std::size_t room, void* self) {
    auto& transfer = *static_cast<Transfer*>(self);
    const StreamedBody& body = *transfer.request_.streamed_body;
    const std::size_t size = std::min<std::uint64_t>(room, body.size - transfer.sent_bytes_);
    try {
      body.read_at(transfer.sent_bytes_, std::as_writable_bytes(std::span{data, size}));
    } catch (...) {
      transfer.thrown_ = std::current_exception();
      return CURL_READFUNC_ABORT;
    }
    transfer.sent_bytes_ += size;
    transfer.silence_ = {};
    return size;
  }

  /// libcurl starts again by itself when a connection that it kept open turns out to be closed.
  static int on_seek(void* self, curl_off_t offset, int /*from_start*/) {
    static_cast<Transfer*>(self)->sent_bytes_ = static_cast<std::uint64_t>(offset);
    return CURL_SEEKFUNC_OK;
  }

  static std::size_t on_body(char* data, std::size_t /*one*/, std::size_t size, void* self) {
    auto& transfer = *static_cast<Transfer*>(self);
    try {
      return transfer.take({data, size}) ? size : CURL_WRITEFUNC_ERROR;
    } catch (...) {
      transfer.thrown_ = std::current_exception();
      return CURL_WRITEFUNC_ERROR;
    }
  }

  bool take(std::string_view piece) {
    if (response_.status == 0) read_head();
    if (sink_ && response_.succeeded()) {
      sink_(response_, piece);
    } else {
      response_.body += piece;
    }
    silence_ = {};
    return response_.body.size() <= max_body_bytes;
  }

  void read_head() {
    long status = 0;
    curl_easy_getinfo(easy_, CURLINFO_RESPONSE_CODE, &status);
    response_.status = static_cast<int>(status);
    const char* redirect = nullptr;
    curl_easy_getinfo(easy_, CURLINFO_REDIRECT_URL, &redirect);
    if (redirect != nullptr) response_.redirect = redirect;
    for (curl_header* field = nullptr; (field = curl_easy_nextheader(easy_, CURLH_HEADER, -1, field)) != nullptr;) {
      response_.headers[ascii_lowered(field->name)] = field->value;
    }
  }

  ClientFailure describe(CURLcode code) const {
    if (code == CURLE_WRITE_ERROR) return {fmt::format("the reply is larger than {}", format_bytes(max_body_bytes))};
    const std::string reason = detail_[0] != '\0' ? detail_.data() : curl_easy_strerror(code);
    if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE) {
      return {reason + "; set SSL_CERT_FILE to a bundle that holds the server's certificate authority"};
    }
    return {reason, true};
  }

  CURLM* multi_;
  const BodySink& sink_;
  const ClientRequest& request_;
  CURL* easy_ = curl_easy_init();
  curl_slist* header_lines_ = nullptr;
  std::array<char, CURL_ERROR_SIZE> detail_{};
  ClientResponse response_;
  std::uint64_t sent_bytes_ = 0;
  std::exception_ptr thrown_;
  Stopwatch silence_;
};

}  // namespace

std::string ClientResponse::header(std::string_view name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

std::optional<std::uint64_t> ClientResponse::number(std::string_view name) const {
  const std::string text = header(name);
  std::uint64_t value = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), value).ec != std::errc{}) return std::nullopt;
  return value;
}

struct HttpClient::Handles {
  std::unique_ptr<CURLM, CURLMcode (*)(CURLM*)> multi{curl_multi_init(), curl_multi_cleanup};
};

HttpClient::HttpClient() {
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  if (started != CURLE_OK) throw Error{Kind::environment, "cannot start libcurl: {}", curl_easy_strerror(started)};
  handles_ = std::make_unique<Handles>();
}

HttpClient::~HttpClient() = default;

ClientResult HttpClient::send(const ClientRequest& request, const BodySink& sink) {
  throw_if_abandoned(request);
  const std::optional<Origin> origin = origin_of(request.url);
  if (!origin) return std::unexpected{ClientFailure{"the address is neither http nor https"}};
  return Transfer{handles_->multi.get(), request, *origin, sink}.finish();
}

std::string bearer(std::string_view secret, std::string_view origin) {
  if (!std::ranges::all_of(secret, [](char letter) { return letter >= ' ' && letter <= '~'; })) {
    throw Error{Kind::bad_input, "{} holds a line break or a character that is not ASCII; copy it again", origin};
  }
  return fmt::format("Bearer {}", secret);
}

}  // namespace slipway
