#pragma once

#include <filesystem>
#include <string>

#include "base/subprocess.h"

namespace slipway {

struct ReplicaOptions {
  std::string host = "127.0.0.1";
  std::size_t port = 8080;  ///< 0 takes a free one.
  std::string api_key;      ///< Empty if there is none.
  std::size_t threads = 1;
};

/// `slipway serve` as a child, which ends with this object or this process.
class LocalReplica {
 public:
  /// Returns once the model answers.
  LocalReplica(const std::filesystem::path& artifact, const std::string& name, const ReplicaOptions& options);

  /// "http://HOST:PORT"
  const std::string& url() const { return url_; }

  /// Throws if the server has ended, or does within `timeout_s`.
  void require_alive(double timeout_s);

 private:
  Subprocess server_;
  std::string url_;
};

}  // namespace slipway
