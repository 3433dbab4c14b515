#pragma once

#include "base/http_client.h"

namespace slipway {

/// A network fault, or HTTP 408, 429, 500, 502, 503 or 504.
bool is_transient(const ClientResult& result);

/// Paces the attempts at one request.
class Retries {
 public:
  explicit Retries(int attempts = 5) : attempts_{attempts} {}

  /// Whether to ask again after this result. If so, it has waited as long as the server asked, or else a little longer
  /// each time.
  bool wait_after(const ClientResult& result);
  void reset() { failures_ = 0; }

  /// Calls `attempt` until its result is not worth another, and returns that.
  template <typename Attempt>
  ClientResult run(const Attempt& attempt) {
    ClientResult result = attempt();
    while (wait_after(result)) result = attempt();
    return result;
  }

 private:
  int attempts_;
  int failures_ = 0;
};

}  // namespace slipway
