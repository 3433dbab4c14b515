#include "base/turns.h"

#include <algorithm>
#include <exception>

#include "base/thread_pool.h"

namespace slipway {

struct Turns::Abandoned : std::exception {};

void Turns::for_each(std::size_t count, std::size_t threads, const std::function<void(std::size_t, Turns&)>& task) {
  if (count == 0) return;
  Turns turns;
  ThreadPool{std::min(threads, count)}.for_each(count, [&](std::size_t index) {
    try {
      task(index, turns);
    } catch (const Abandoned&) {
      return;
    } catch (...) {
      const std::scoped_lock lock{turns.mutex_};
      turns.abandoned_ = true;
      turns.changed_.notify_all();
      throw;
    }
  });
}

void Turns::take(std::size_t step, std::size_t index, const std::function<void()>& action) {
  std::unique_lock lock{mutex_};
  changed_.wait(lock, [&] { return abandoned_ || next_.at(step) == index; });
  if (abandoned_) throw Abandoned{};
  lock.unlock();
  action();
  lock.lock();
  ++next_.at(step);
  changed_.notify_all();
}

}  // namespace slipway
