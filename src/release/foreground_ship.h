#pragma once

#include <atomic>
#include <mutex>
#include <string>
#include <vector>

#include "release/platform.h"

namespace slipway {

/// A `ship` that runs its own platform is used like a server of one model: stopped, and run again with the next model.
/// So its release replaces that of the last such `ship`, and clients need not know its name. Safe to use from many
/// threads.
class ForegroundShip {
 public:
  /// Make it before the platform starts. Unless `is_present`, the platform keeps for good what such a `ship` left.
  ForegroundShip(Platform& platform, bool is_present);

  /// The releases that take_over() will retire. The platform does not start them, and a failure leaves them as they
  /// are.
  const std::vector<std::string>& predecessors() const { return predecessors_; }

  /// Returns the new id at once.
  std::string submit(const Submission& submission);

  /// Once the release is serving: retires its predecessors, and gives it its name unless another release serves that.
  void take_over();

  /// Whether there is nothing to serve until take_over().
  bool is_starting() const;

  /// Whether a request for `model` means the only name that is served: it is no id, and no later submission's name.
  bool is_placeholder(const std::string& model) const;

 private:
  std::string release() const;

  Platform& platform_;
  const bool is_present_;
  std::vector<std::string> predecessors_;
  mutable std::mutex mutex_;
  std::string release_;
  std::atomic<bool> has_taken_over_{false};
};

}  // namespace slipway
