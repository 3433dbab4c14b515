#pragma once

#include <exception>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace slipway {

inline constexpr std::size_t max_body_bytes = 8'000'000;

/// What proxies log for a client that left before its answer.
inline constexpr int client_left_status = 499;

/// Unwinds the work for a client that has left or has stopped reading. There is nobody to tell.
struct ClientLeft : std::exception {};

/// Its functions can be called until the response, streamed or not, has been sent.
struct HttpRequest {
  std::string method;  ///< HEAD is given as GET.
  std::string path;
  std::vector<std::string> segments;  ///< Of the path, each decoded by itself, so that one may hold a slash.
  std::map<std::string, std::string, std::less<>> query;
  std::string authorization;
  /// By its name in any letter case. Call it before the handler returns.
  std::function<std::optional<std::string>(const char* name)> header;
  /// Nothing if it is longer than max_body_bytes. Throws overloaded if the server has no room for it. Call it at most
  /// once, before the handler returns.
  std::function<std::optional<std::string>()> read_body;
  /// Throws ClientLeft, or Kind::interrupted if the server is stopping and can wait no longer.
  std::function<void()> throw_if_abandoned;
};

struct HttpResponse {
  /// Throws ClientLeft.
  using Send = std::function<void(std::string_view bytes)>;

  int status = 200;
  std::string content_type = "application/json";
  std::string body;
  /// If set, it is called once the headers are out, and sends the body in parts.
  std::function<void(const Send&)> stream;
  std::map<std::string, std::string> headers;
};

/// Called from many threads. It turns its own errors into responses.
using HttpHandler = std::function<HttpResponse(const HttpRequest&)>;

/// An error in OpenAI's form.
HttpResponse error_response(int status, std::string_view message);

/// The same for the exception that is being handled.
HttpResponse current_error_response();

}  // namespace slipway
