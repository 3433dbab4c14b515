#pragma once

#include <sys/types.h>

#include <array>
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
/// one that lasts. It has its own session, so a terminal's Ctrl-C reaches only the parent, which decides.
class Subprocess {
 public:
  /// Laid over the parent's environment. One without a value is left out.
  using Variables = std::map<std::string, std::optional<std::string>>;

  enum class Errors {
    to_stderr,    ///< The parent's.
    with_output,  ///< Among the lines that read_line() gives, so the parent must keep reading.
  };

  /// `command` starts with the program's path, or its name on PATH. The child has no stdin. Throws not_found if there
  /// is no such program.
  explicit Subprocess(std::vector<std::string> command, const Variables& variables = {},
                      Errors errors = Errors::to_stderr);
  /// With `streams` as its stdin, stdout and stderr. The child gets `orphan_signal` if the parent dies.
  Subprocess(std::vector<std::string> command, const Variables& variables, const std::array<Descriptor, 3>& streams,
             int orphan_signal);
  Subprocess(const Subprocess&) = delete;
  Subprocess& operator=(const Subprocess&) = delete;
  ~Subprocess() { stop(); }

  /// The next line of its stdout, or nothing once it has closed that. Throws Kind::interrupted.
  std::optional<std::string> read_line();

  /// Nothing if it is still running after `timeout_s`.
  std::optional<ProcessEnd> wait(double timeout_s) noexcept;

  /// Sends SIGTERM, and SIGKILL if it is still running after `grace_s`.
  ProcessEnd stop(double grace_s = 10) noexcept;

  /// Also reaches the processes that it has started.
  void signal_group(int signal) noexcept;

 private:
  void start(std::vector<std::string> command, const Variables& variables, std::array<int, 3> streams,
             int orphan_signal);

  pid_t id_ = -1;
  Descriptor output_;
  std::string unread_;
  std::optional<ProcessEnd> ending_;
};

}  // namespace slipway
