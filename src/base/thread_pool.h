#pragma once

#include <atomic>
#include <cstddef>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

namespace slipway {

/// The cores that this process may use, by its affinity mask and its container's CPU quota.
std::size_t available_cores();

/// Runs short parallel loops. Workers spin briefly between loops, since a forward pass starts one every few
/// microseconds, and then sleep. A loop never waits for a worker that has not taken a task.
class ThreadPool {
 public:
  /// `threads` counts the calling thread, which also works.
  explicit ThreadPool(std::size_t threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  std::size_t size() const { return workers_.size() + 1; }

  /// Calls `task(index)` for each index below `count`, starting them in order, and returns when all are done.
  /// Rethrows the first exception, after which the tasks not yet started are skipped. Loops from several threads take
  /// turns; a task must not start one.
  template <typename Task>
  void for_each(std::size_t count, const Task& task) {
    run(count, &task, [](const void* erased, std::size_t index) { (*static_cast<const Task*>(erased))(index); });
  }

 private:
  using Call = void (*)(const void*, std::size_t);

  void run(std::size_t count, const void* task, Call call);
  void take_tasks();
  void work();
  void stop();

  std::mutex turn_;
  const void* task_ = nullptr;
  Call call_ = nullptr;
  int count_ = 0;
  std::exception_ptr failure_;
  std::atomic<bool> failed_{false};
  alignas(64) std::atomic<int> unclaimed_{0};  ///< Negative tells the workers to end.
  alignas(64) std::atomic<int> unfinished_{0};
  std::vector<std::jthread> workers_;
};

}  // namespace slipway
