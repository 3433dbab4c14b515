#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>

namespace slipway {

/// Lets requests at the reward model one by one, in order. Behind a GPU's engine it can be the slower of the two.
class RewardQueue {
 public:
  explicit RewardQueue(std::size_t max_waiting) : max_waiting_{max_waiting} {}

  /// Throws overloaded. Ask before generating: run() turns nothing away, since its candidates are paid for.
  void check_room() const;

  /// Calls `score` when its turn comes. `throw_if_cancelled` is called before that, and many times a second meanwhile.
  void run(const std::function<void()>& score, const std::function<void()>& throw_if_cancelled);

  std::size_t waiting() const;

 private:
  std::size_t max_waiting_;
  mutable std::mutex mutex_;
  std::list<std::condition_variable> line_;  ///< The first is scoring.
};

}  // namespace slipway
