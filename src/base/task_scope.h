#pragma once

#include <functional>
#include <stop_token>
#include <string_view>

namespace slipway {

/// Makes this thread's work one task among many in a process. While it lives, the thread's log lines and progress go to
/// `log`, and a stop request looks like a signal to interrupted(). The innermost scope counts.
class TaskScope {
 public:
  using Log = std::function<void(std::string_view line)>;

  /// `log` must neither throw nor call log_line.
  TaskScope(std::stop_token stop, Log log);
  TaskScope(const TaskScope&) = delete;
  TaskScope& operator=(const TaskScope&) = delete;
  ~TaskScope();

  /// This thread's, or null.
  static const TaskScope* current();

  const std::stop_token& stop() const { return stop_; }
  const Log& log() const { return log_; }

 private:
  std::stop_token stop_;
  Log log_;
  const TaskScope* outer_;
};

}  // namespace slipway
