#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/error.h"
#include "engine/generation.h"

namespace slipway {

/// Carries a request's tokens from the engine's thread to its reader, and the reader's stops the other way.
class GenerationChannel {
 public:
  explicit GenerationChannel(std::size_t candidates) : closed_(candidates) {}

  // The engine's end.
  void push(TokenEvent event);
  void fail(const std::exception_ptr& failure);
  bool wants(std::size_t candidate) const;
  void set_cached_tokens(std::size_t count) { cached_tokens_ = count; }

  // The reader's end, as Generation describes it.
  std::optional<TokenEvent> next(std::chrono::milliseconds timeout);
  void close(std::size_t candidate);
  void close_all();
  bool all_closed() const;
  std::size_t cached_tokens() const { return cached_tokens_; }

 private:
  bool none_open() const;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<TokenEvent> events_;
  std::vector<bool> closed_;
  /// As a value, so that the reader throws an exception of its own and no two threads share one.
  std::optional<std::pair<Kind, std::string>> failure_;
  std::atomic<std::size_t> cached_tokens_{0};
};

}  // namespace slipway
