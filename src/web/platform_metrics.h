#pragma once

#include <memory>
#include <string>

#include "release/router.h"

namespace slipway {

/// What the platform's /metrics shows. Safe to use from many threads.
class PlatformMetrics {
 public:
  explicit PlatformMetrics(const Router& router);
  ~PlatformMetrics();

  /// `route` is one of a few fixed names, never a client's text.
  void count(const std::string& route, int status, double seconds);

  /// In Prometheus's text format: the platform's own, and then those of every replica that answers, labelled with its
  /// release and its number.
  std::string text() const;

 private:
  struct Families;

  const Router& router_;
  std::unique_ptr<Families> families_;
};

}  // namespace slipway
