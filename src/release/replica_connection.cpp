#include "release/replica_connection.h"

#include <curl/curl.h>

#include <new>
#include <utility>

#include "base/authorities.h"
#include "base/format.h"

namespace slipway {
namespace {

constexpr int replica_poll_ms = 100;
constexpr long replica_connect_timeout_s = 5;
/// Less than a replica keeps an idle connection.
constexpr long replica_idle_limit_s = 20;

std::size_t append_reply_bytes(char* data, std::size_t /*one*/, std::size_t size, void* body) noexcept {
  try {
    static_cast<std::string*>(body)->append(data, size);
    return size;
  } catch (const std::bad_alloc&) {
    return CURL_WRITEFUNC_ERROR;
  }
}

}  // namespace

struct ReplicaConnection::Handles {
  CURLM* multi = curl_multi_init();
  CURL* easy = curl_easy_init();
  curl_slist* headers = nullptr;
  std::string arrived;

  ~Handles() {
    curl_multi_remove_handle(multi, easy);
    curl_easy_cleanup(easy);
    curl_multi_cleanup(multi);
    curl_slist_free_all(headers);
  }
};

ReplicaConnection::ReplicaConnection(std::string root, std::string_view key) : root_{std::move(root)} {
  [[maybe_unused]] static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  handles_ = std::make_unique<Handles>();
  CURL* easy = handles_->easy;
  if (easy == nullptr || handles_->multi == nullptr) throw ReplicaLost{"out of memory or of open files", false};
  const std::string authorization = fmt::format("Authorization: Bearer {}", key);
  // "Expect:" spares a large body a round trip.
  for (const char* line : {authorization.c_str(), "Content-Type: application/json", "Expect:"}) {
    handles_->headers = curl_slist_append(handles_->headers, line);
  }
  curl_easy_setopt(easy, CURLOPT_HTTPHEADER, handles_->headers);
  curl_easy_setopt(easy, CURLOPT_PROXY, "");
  curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
  curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT, replica_connect_timeout_s);
  curl_easy_setopt(easy, CURLOPT_MAXAGE_CONN, replica_idle_limit_s);
  curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, append_reply_bytes);
  curl_easy_setopt(easy, CURLOPT_WRITEDATA, &handles_->arrived);
  if (const auto authorities = trusted_authorities()) curl_easy_setopt(easy, CURLOPT_CAINFO, authorities->c_str());
}

ReplicaConnection::~ReplicaConnection() = default;

void ReplicaConnection::send(std::string_view path, std::string_view body) {
  CURL* easy = handles_->easy;
  curl_multi_remove_handle(handles_->multi, easy);
  curl_easy_setopt(easy, CURLOPT_URL, fmt::format("{}{}", root_, path).c_str());
  if (body.empty()) {
    curl_easy_setopt(easy, CURLOPT_HTTPGET, 1L);
  } else {
    curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(body.size()));
    curl_easy_setopt(easy, CURLOPT_COPYPOSTFIELDS, std::string{body}.c_str());
  }
  curl_multi_add_handle(handles_->multi, easy);
}

bool ReplicaConnection::read(std::string& body, const Watch& watch) {
  int running = 0;
  while (curl_multi_perform(handles_->multi, &running) == CURLM_OK && running > 0 && handles_->arrived.empty()) {
    watch();
    curl_multi_poll(handles_->multi, nullptr, 0, replica_poll_ms, nullptr);
  }
  body += handles_->arrived;
  handles_->arrived.clear();
  if (running > 0) return true;
  int queued = 0;
  const CURLMsg* outcome = curl_multi_info_read(handles_->multi, &queued);
  const CURLcode code = outcome == nullptr ? CURLE_FAILED_INIT : outcome->data.result;
  if (code == CURLE_OK) return false;
  const bool unreached = code == CURLE_COULDNT_CONNECT || code == CURLE_COULDNT_RESOLVE_HOST;
  throw ReplicaLost{curl_easy_strerror(code), !unreached};
}

int ReplicaConnection::status() const {
  long status = 0;
  curl_easy_getinfo(handles_->easy, CURLINFO_RESPONSE_CODE, &status);
  return static_cast<int>(status);
}

std::string ReplicaConnection::content_type() const {
  const char* type = nullptr;
  curl_easy_getinfo(handles_->easy, CURLINFO_CONTENT_TYPE, &type);
  return type == nullptr ? "application/json" : type;
}

}  // namespace slipway
