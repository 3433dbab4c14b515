#pragma once

#include <atomic>
#include <functional>
#include <future>
#include <list>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>

#include "base/task_scope.h"

namespace slipway {

/// Long work, each piece on its own thread and in its own TaskScope. Safe to use from many threads.
class Tasks {
 public:
  ~Tasks() { stop(); }

  /// The future gives what `work` threw. Throws Kind::interrupted after stop().
  std::shared_future<void> start(std::string key, TaskScope::Log log, std::function<void()> work);

  /// Interrupts the tasks with this key, and any that those start, and returns when they have ended.
  void cancel(std::string_view key);
  /// The same for all tasks, for good.
  void stop();

 private:
  struct Task {
    std::string key;
    std::shared_future<void> ending;
    std::jthread thread;

    bool has_ended() const { return ending.wait_for(std::chrono::seconds{0}) == std::future_status::ready; }
  };

  void cancel_if(const std::function<bool(const Task&)>& chosen);

  std::mutex mutex_;
  std::list<Task> tasks_;
  bool stopped_ = false;
};

/// Limits how many threads do something at once.
class TaskTurns {
 public:
  explicit TaskTurns(int count = 1) : free_{count} {}

  class Turn {
   public:
    /// Waits, having logged `waiting` unless that is empty. Throws Kind::interrupted.
    explicit Turn(TaskTurns& turns, std::string_view waiting = {});
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn() { ++turns_.free_; }

   private:
    TaskTurns& turns_;
  };

 private:
  std::atomic<int> free_;
};

}  // namespace slipway
