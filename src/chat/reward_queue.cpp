#include "chat/reward_queue.h"

#include <chrono>

#include "base/error.h"

namespace slipway {

void RewardQueue::check_room() const {
  if (waiting() >= max_waiting_) {
    throw Error{Kind::overloaded, "{} requests are already waiting for the reward model; try again shortly",
                max_waiting_};
  }
}

void RewardQueue::run(const std::function<void()>& score, const std::function<void()>& throw_if_cancelled) {
  std::unique_lock lock{mutex_};
  const auto place = line_.emplace(line_.end());
  const auto leave = [&] {
    lock.lock();
    line_.erase(place);
    if (!line_.empty()) line_.front().notify_one();
  };
  try {
    for (bool is_first = false; !is_first;) {
      if (!lock) lock.lock();
      is_first = place->wait_for(lock, std::chrono::milliseconds{50}, [&] { return place == line_.begin(); });
      lock.unlock();
      throw_if_cancelled();
    }
    score();
  } catch (...) {
    leave();
    throw;
  }
  leave();
}

std::size_t RewardQueue::waiting() const {
  const std::scoped_lock lock{mutex_};
  return line_.empty() ? 0 : line_.size() - 1;
}

}  // namespace slipway
