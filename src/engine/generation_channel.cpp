#include "engine/generation_channel.h"

#include <algorithm>
#include <utility>

namespace slipway {

void GenerationChannel::push(TokenEvent event) {
  {
    const std::scoped_lock lock{mutex_};
    if (!closed_[event.candidate]) events_.push_back(std::move(event));
  }
  changed_.notify_one();
}

void GenerationChannel::fail(const std::exception_ptr& failure) {
  try {
    std::rethrow_exception(failure);
  } catch (const std::exception& cause) {
    const auto* error = dynamic_cast<const Error*>(&cause);
    const std::scoped_lock lock{mutex_};
    if (!failure_) failure_.emplace(error != nullptr ? error->kind() : Kind::environment, cause.what());
  }
  changed_.notify_one();
}

bool GenerationChannel::wants(std::size_t candidate) const {
  const std::scoped_lock lock{mutex_};
  return !closed_[candidate] && !failure_;
}

std::optional<TokenEvent> GenerationChannel::next(std::chrono::milliseconds timeout) {
  std::unique_lock lock{mutex_};
  if (none_open()) return std::nullopt;
  changed_.wait_for(lock, timeout, [this] { return !events_.empty() || failure_; });
  if (events_.empty()) {
    if (failure_) throw Error{failure_->first, "{}", failure_->second};
    return std::nullopt;
  }
  TokenEvent event = std::move(events_.front());
  events_.pop_front();
  if (event.finish != Finish::none) closed_[event.candidate] = true;
  return event;
}

void GenerationChannel::close(std::size_t candidate) {
  const std::scoped_lock lock{mutex_};
  closed_.at(candidate) = true;
  std::erase_if(events_, [&](const TokenEvent& event) { return event.candidate == candidate; });
}

void GenerationChannel::close_all() {
  const std::scoped_lock lock{mutex_};
  closed_.assign(closed_.size(), true);
}

bool GenerationChannel::all_closed() const {
  const std::scoped_lock lock{mutex_};
  return none_open();
}

bool GenerationChannel::none_open() const { return !std::ranges::contains(closed_, false); }

Generation::Generation(std::shared_ptr<GenerationChannel> channel) : channel_{std::move(channel)} {}

Generation::~Generation() {
  if (channel_) channel_->close_all();
}

std::optional<TokenEvent> Generation::next(std::chrono::milliseconds timeout) { return channel_->next(timeout); }

void Generation::stop(std::size_t candidate) { channel_->close(candidate); }

bool Generation::finished() const { return channel_->all_closed(); }

std::size_t Generation::cached_tokens() const { return channel_->cached_tokens(); }

}  // namespace slipway
