#pragma once

#include <sys/types.h>

#include <csignal>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/descriptor.h"

namespace slipway {

std::filesystem::path own_program();

/// How a process ended.
struct ProcessEnd {
  int status = 0;
  int signal = 0;  ///< 0 if it exited by itself.

  /// "exited with status 2", "was killed by signal 9 (Killed)"
  std::string text() const;
};

/// A child that ends with this object. On Linux it is also killed if the thread that started it dies, so start it from
/// one that lasts. It has its own session, so a terminal's Ctrl-C reaches only the parent, which decides. It has no
/// stdin.
class Subprocess {
 public:
  enum class Errors {
    to_stderr,    ///< The parent's.
    with_output,  ///< Among the lines that read_line() gives, so the parent must keep reading.
  };

  /// `command` starts with the program's path. `variables` are laid over the parent's environment. The child
  /// gets `orphan_signal` if the parent dies.
  explicit Subprocess(std::vector<std::string> command, const std::map<std::string, std::string>& variables = {},
                      Errors errors = Errors::to_stderr, int orphan_signal = SIGKILL);
  Subprocess(const Subprocess&) = delete;
  Subprocess& operator=(const Subprocess&) = delete;
  ~Subprocess() { stop(); }

  /// The next line of its stdout, or nothing once it has closed that. Throws Kind::interrupted.
  std::optional<std::string> read_line();

  /// Nothing if it is still running after `timeout_s`.
  std::optional<ProcessEnd> wait(double timeout_s) noexcept;

  /// Sends SIGTERM, and SIGKILL if it is still running after `grace_s`.
  ProcessEnd stop(double grace_s = 10) noexcept;

 private:
  pid_t id_ = -1;
  Descriptor output_;
  std::string unread_;
  std::optional<ProcessEnd> ending_;
};

}  // namespace slipway
