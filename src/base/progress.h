#pragma once

#include <chrono>
#include <cstdint>
#include <mutex>
#include <string>

#include "base/format.h"

namespace slipway {

/// Writes one line to stderr, above any progress bar. Safe to call from many threads.
void log_line(std::string_view line);

template <typename... Args>
void log_info(fmt::format_string<Args...> message, Args&&... args) {
  log_line(fmt::vformat(message, fmt::make_format_args(args...)));
}

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count(); }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

/// Shows how far a task is on stderr: a bar on a terminal, erased at the end, and otherwise a line every few seconds.
class Progress {
 public:
  enum class Unit {
    bytes,
    steps,
    share,  ///< The amounts mean nothing to a user, who sees only the percentage.
  };

  Progress(std::string label, std::uint64_t total, Unit unit);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  /// Both are safe to call from many threads.
  void advance(std::uint64_t amount = 1);
  void set(std::uint64_t done);

 private:
  void show();

  std::string label_;
  std::uint64_t total_;
  Unit unit_;
  std::uint64_t done_ = 0;
  Stopwatch since_shown_;
  std::mutex mutex_;
};

}  // namespace slipway
