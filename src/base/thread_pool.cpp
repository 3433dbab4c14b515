#include "base/thread_pool.h"

#include <sched.h>

#include <algorithm>
#include <fstream>
#include <optional>

#include "base/task_scope.h"

namespace slipway {
namespace {

void relax() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#elifdef __aarch64__
  asm volatile("yield");
#endif
}

/// Polls for some hundred microseconds, and says whether `ready` came true. Yielding now and then lets the awaited
/// thread run when there are more threads than cores.
template <typename Ready>
bool spin_until(const Ready& ready) {
  for (int round = 0; round < 40; ++round) {
    for (int poll = 0; poll < 256; ++poll) {
      if (ready()) return true;
      relax();
    }
    std::this_thread::yield();
  }
  return false;
}

}  // namespace

std::size_t available_cores() {
  std::size_t cores = std::thread::hardware_concurrency();
#ifdef __linux__
  cpu_set_t allowed;
  if (::sched_getaffinity(0, sizeof allowed, &allowed) == 0) cores = CPU_COUNT(&allowed);
  std::size_t quota = 0;
  std::size_t period = 0;
  if (std::ifstream{"/sys/fs/cgroup/cpu.max"} >> quota >> period && period > 0) {
    cores = std::min(cores, (quota + period - 1) / period);
  }
#endif
  return std::max<std::size_t>(cores, 1);
}

ThreadPool::ThreadPool(std::size_t threads) {
  // The workers belong to their maker's task, so that they share its log and stop with it.
  const TaskScope* maker = TaskScope::current();
  const auto work_for_maker = [this, token = maker != nullptr ? maker->stop() : std::stop_token{},
                               log = maker != nullptr ? maker->log() : nullptr] {
    std::optional<TaskScope> scope;
    if (log) scope.emplace(token, log);
    work();
  };
  try {
    for (std::size_t i = 1; i < threads; ++i) workers_.emplace_back(work_for_maker);
  } catch (...) {
    stop();
    throw;
  }
}

ThreadPool::~ThreadPool() { stop(); }

void ThreadPool::stop() {
  unclaimed_ = -1;
  unclaimed_.notify_all();
}

void ThreadPool::run(std::size_t count, const void* task, Call call) {
  if (count <= 1 || workers_.empty()) {
    for (std::size_t index = 0; index < count; ++index) call(task, index);
    return;
  }
  const std::scoped_lock lock{turn_};
  task_ = task;
  call_ = call;
  count_ = static_cast<int>(count);
  unfinished_ = count_;
  unclaimed_ = count_;
  unclaimed_.notify_all();
  take_tasks();
  if (!spin_until([this] { return unfinished_ == 0; })) {
    while (const int left = unfinished_) unfinished_.wait(left);
  }
  if (failed_) {
    failed_ = false;
    std::rethrow_exception(failure_);
  }
}

// The loop's fields are read only while a task is held, and the loop cannot end, or the next one begin, before that.
void ThreadPool::take_tasks() {
  for (int left = unclaimed_; left > 0;) {
    if (!unclaimed_.compare_exchange_weak(left, left - 1)) continue;
    try {
      if (!failed_) call_(task_, count_ - left);
    } catch (...) {
      if (!failed_.exchange(true)) failure_ = std::current_exception();
    }
    if (--unfinished_ == 0) unfinished_.notify_one();
    left = unclaimed_;
  }
}

void ThreadPool::work() {
  while (unclaimed_ >= 0) {
    take_tasks();
    if (!spin_until([this] { return unclaimed_ != 0; })) unclaimed_.wait(0);
  }
}

}  // namespace slipway
