#pragma once

#include <array>
#include <condition_variable>
#include <cstddef>
#include <functional>
#include <mutex>

namespace slipway {

/// Lets the tasks of a parallel loop do some of their steps in order, such as hashing the parts of a file.
class Turns {
 public:
  static constexpr std::size_t most_steps = 2;

  /// Calls `task(index, turns)` for each index below `count`, on up to `threads` threads. Rethrows the first exception.
  static void for_each(std::size_t count, std::size_t threads, const std::function<void(std::size_t, Turns&)>& task);

  /// Runs `action` once every earlier task has done this step, so all tasks must take the same steps. If another task
  /// has failed, this one ends here.
  void take(std::size_t step, std::size_t index, const std::function<void()>& action);

 private:
  struct Abandoned;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::array<std::size_t, most_steps> next_{};
  bool abandoned_ = false;
};

}  // namespace slipway
