#pragma once

#include <chrono>
#include <functional>
#include <memory>

#include "web/http.h"
#include "web/listener.h"

namespace slipway {

/// An HTTP/1.1 server with a thread for each connection, so that no request waits behind a stream.
class HttpServer {
 public:
  /// Takes the listener's socket, and answers 503 until run() is called.
  explicit HttpServer(Listener& listener);
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;
  ~HttpServer();

  /// Starts answering with `handler`, calls `on_ready`, and goes on until SIGINT or SIGTERM. New requests then get 503,
  /// and running ones have `grace` to finish. Nothing uses `handler` once this returns or throws.
  void run(HttpHandler handler, const std::function<void()>& on_ready, std::chrono::seconds grace);

 private:
  class Core;
  std::unique_ptr<Core> core_;
};

}  // namespace slipway
