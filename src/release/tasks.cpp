#include "release/tasks.h"

#include <utility>
#include <vector>

#include "base/error.h"
#include "base/progress.h"
#include "base/wait.h"

namespace slipway {

std::shared_future<void> Tasks::start(std::string key, TaskScope::Log log, std::function<void()> work) {
  std::packaged_task<void(std::stop_token)> task{[log = std::move(log), work = std::move(work)](std::stop_token stop) {
    const TaskScope scope{std::move(stop), log};
    work();
  }};
  std::shared_future<void> ending = task.get_future();
  const std::scoped_lock lock{mutex_};
  if (stopped_) throw Error{Kind::interrupted, "the platform is stopping"};
  tasks_.remove_if([](const Task& other) { return other.has_ended(); });
  tasks_.emplace_back(std::move(key), ending, std::jthread{std::move(task)});
  return ending;
}

void Tasks::cancel(std::string_view key) {
  cancel_if([&](const Task& task) { return task.key == key; });
}

void Tasks::stop() {
  {
    const std::scoped_lock lock{mutex_};
    stopped_ = true;
  }
  cancel_if([](const Task&) { return true; });
}

void Tasks::cancel_if(const std::function<bool(const Task&)>& chosen) {
  while (true) {
    std::vector<std::shared_future<void>> endings;
    {
      const std::scoped_lock lock{mutex_};
      for (Task& task : tasks_) {
        if (task.has_ended() || !chosen(task)) continue;
        task.thread.request_stop();
        endings.push_back(task.ending);
      }
    }
    if (endings.empty()) return;
    for (const auto& ending : endings) ending.wait();
  }
}

TaskTurns::Turn::Turn(TaskTurns& turns, std::string_view waiting) : turns_{turns} {
  while (true) {
    int free = turns.free_;
    if (free > 0) {
      if (turns.free_.compare_exchange_weak(free, free - 1)) return;
      continue;
    }
    if (!waiting.empty()) log_info("  {}", std::exchange(waiting, {}));
    sleep_unless_interrupted(0.02);
  }
}

}  // namespace slipway
