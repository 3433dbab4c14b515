#include "base/subprocess.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>
#ifdef __linux__
#include <sys/prctl.h>
#endif

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <limits>
#include <thread>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/progress.h"

namespace slipway {
namespace {

constexpr std::size_t max_line_bytes = 1 << 20;

struct Pipe {
  Descriptor reading;
  Descriptor writing;
};

Pipe make_pipe() {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw file_error(errno, "create", "a pipe");
  return {Descriptor{ends[0]}, Descriptor{ends[1]}};
}

std::vector<std::string> environment_with(const Subprocess::Variables& variables) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!variables.contains({*entry, std::strcspn(*entry, "=")})) entries.emplace_back(*entry);
  }
  for (const auto& [name, value] : variables) {
    if (value) entries.push_back(fmt::format("{}={}", name, *value));
  }
  return entries;
}

std::vector<char*> null_terminated(std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) pointers[i] = words[i].data();
  return pointers;
}

/// Runs between fork and exec, where nothing may allocate. A failure's errno goes to `report`.
[[noreturn]] void become(char** arguments, char** environment, pid_t parent, std::array<int, 3> streams, int report,
                         [[maybe_unused]] int orphan_signal) {
  ::setsid();
#ifdef __linux__
  ::prctl(PR_SET_PDEATHSIG, orphan_signal);
#endif
  const auto connect = [&](int number) {
    // dup2 leaves the flag alone where the stream already has its number.
    return streams.at(number) < 0 || (::dup2(streams.at(number), number) >= 0 && ::fcntl(number, F_SETFD, 0) == 0);
  };
  // The parent may have died before that was asked for.
  if (::getppid() == parent && connect(STDIN_FILENO) && connect(STDOUT_FILENO) && connect(STDERR_FILENO)) {
    environ = environment;
    ::execvp(arguments[0], arguments);
  }
  const int code = errno;
  [[maybe_unused]] const ssize_t written = ::write(report, &code, sizeof code);
  ::_exit(127);
}

}  // namespace

std::filesystem::path own_program() {
  // The link still leads to this program after a rebuild has replaced its file, but it makes a poor name in `ps`.
  const std::filesystem::path link = "/proc/self/exe";
  std::error_code failure;
  const std::filesystem::path target = std::filesystem::canonical(link, failure);
  return failure ? link : target;
}

std::string ProcessEnd::text() const {
  if (signal == 0) return fmt::format("exited with status {}", status);
  return fmt::format("was killed by signal {} ({})", signal, ::strsignal(signal));
}

Subprocess::Subprocess(std::vector<std::string> command, const Variables& variables, Errors errors) {
  const Descriptor nothing{::open("/dev/null", O_RDONLY | O_CLOEXEC)};
  if (nothing.get() < 0) throw file_error(errno, "open", "/dev/null");
  Pipe output = make_pipe();
  const int error_pipe = errors == Errors::with_output ? output.writing.get() : -1;
  start(std::move(command), variables, {nothing.get(), output.writing.get(), error_pipe}, SIGKILL);
  output_ = std::move(output.reading);
}

Subprocess::Subprocess(std::vector<std::string> command, const Variables& variables,
                       const std::array<Descriptor, 3>& streams, int orphan_signal) {
  start(std::move(command), variables, {streams[0].get(), streams[1].get(), streams[2].get()}, orphan_signal);
}

void Subprocess::start(std::vector<std::string> command, const Variables& variables, std::array<int, 3> streams,
                       int orphan_signal) {
  std::vector<std::string> entries = environment_with(variables);
  std::vector<char*> arguments = null_terminated(command);
  std::vector<char*> environment = null_terminated(entries);
  Pipe report = make_pipe();
  const pid_t parent = ::getpid();
  id_ = ::fork();
  if (id_ < 0) throw file_error(errno, "start", command.front());
  if (id_ == 0) become(arguments.data(), environment.data(), parent, streams, report.writing.get(), orphan_signal);

  report.writing = Descriptor{};
  int code = 0;
  while (::read(report.reading.get(), &code, sizeof code) < 0 && errno == EINTR) continue;
  if (code != 0) {
    stop();
    throw file_error(code, "start", command.front());
  }
}

std::optional<std::string> Subprocess::read_line() {
  while (!unread_.contains('\n') && unread_.size() < max_line_bytes) {
    throw_if_interrupted();
    pollfd ready{.fd = output_.get(), .events = POLLIN};
    if (::poll(&ready, 1, 50) <= 0) continue;
    std::array<char, 4096> buffer{};
    const ssize_t count = ::read(output_.get(), buffer.data(), buffer.size());
    if (count <= 0) break;
    unread_.append(buffer.data(), count);
  }
  if (unread_.empty()) return std::nullopt;
  std::string line = unread_.substr(0, unread_.find('\n'));
  unread_.erase(0, line.size() + 1);
  return line;
}

std::optional<ProcessEnd> Subprocess::wait(double timeout_s) noexcept {
  for (const Stopwatch waited; !ending_; std::this_thread::sleep_for(std::chrono::milliseconds{10})) {
    int status = 0;
    if (::waitpid(id_, &status, WNOHANG) != 0) {
      ending_ =
          WIFSIGNALED(status) ? ProcessEnd{.signal = WTERMSIG(status)} : ProcessEnd{.status = WEXITSTATUS(status)};
    }
    if (ending_ || waited.seconds() >= timeout_s) break;
  }
  return ending_;
}

void Subprocess::signal_group(int signal) noexcept {
  if (!wait(0)) ::kill(-id_, signal);
}

ProcessEnd Subprocess::stop(double grace_s) noexcept {
  // Once it has been waited for, its id may be another process's.
  if (!wait(0)) ::kill(id_, SIGTERM);
  if (!wait(grace_s)) ::kill(id_, SIGKILL);
  return *wait(std::numeric_limits<double>::infinity());
}

}  // namespace slipway
