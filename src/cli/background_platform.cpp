#include "cli/background_platform.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <utility>

#include "base/byte_source.h"
#include "base/descriptor.h"
#include "base/error.h"
#include "base/subprocess.h"
#include "base/wait.h"
#include "release/home.h"

namespace slipway {
namespace {

constexpr int inherited_descriptor_limit = 1024;

/// This process has no other threads yet, so the child may allocate.
pid_t spawn_detached(std::vector<std::string> words, const std::string& api_key, int log) {
  const pid_t child = ::fork();
  if (child < 0) throw file_error(errno, "start", words.front());
  if (child > 0) return child;
  ::setsid();
  ::dup2(::open("/dev/null", O_RDONLY), STDIN_FILENO);
  ::dup2(log, STDOUT_FILENO);
  ::dup2(log, STDERR_FILENO);
  // A pipe that stayed open would keep a script waiting for the platform's end.
  for (int descriptor = 3; descriptor < inherited_descriptor_limit; ++descriptor) ::close(descriptor);
  if (!api_key.empty()) ::setenv("SLIPWAY_API_KEY", api_key.c_str(), 1);
  std::vector<char*> arguments(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) arguments[i] = words[i].data();
  ::execv(arguments.front(), arguments.data());
  ::_exit(127);
}

Error failed_start(int status, const std::filesystem::path& log, std::uint64_t offset) {
  const SharedBytes file = open_file(log);
  std::string said(file->size() - std::min(offset, file->size()), '\0');
  file->read_at(file->size() - said.size(), std::as_writable_bytes(std::span{said}));
  while (said.ends_with('\n')) said.pop_back();
  const bool was_refused = WIFEXITED(status) && WEXITSTATUS(status) == exit_status(Kind::bad_input);
  return Error{was_refused ? Kind::bad_input : Kind::environment, "the platform did not start; {} says:\n{}", log,
               said};
}

}  // namespace

PlatformAddress start_in_background(const PlatformFlags& flags) {
  const PlatformServerOptions options = platform_options(flags);
  const std::filesystem::path& home = options.platform.home;
  make_home(home);
  const std::filesystem::path log_path = home / "platform.log";
  const Descriptor log{::open(log_path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600)};
  if (log.get() < 0) throw file_error(errno, "write", log_path);
  const off_t earlier_bytes = ::lseek(log.get(), 0, SEEK_END);

  std::vector<std::string> words = platform_arguments(flags);
  words.insert(words.begin(), {own_program(), "up"});
  const pid_t child = spawn_detached(std::move(words), options.access.api_key, log.get());
  for (;; sleep_unless_interrupted(0.02)) {
    int status = 0;
    const bool has_ended = ::waitpid(child, &status, WNOHANG) != 0;
    // It may have lost the home to one that another command started at the same moment, which serves as well.
    if (auto address = find_platform(home)) return *address;
    if (has_ended) throw failed_start(status, log_path, earlier_bytes);
  }
}

}  // namespace slipway
