#include "release/kubectl.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <ranges>
#include <thread>

#include "base/descriptor.h"
#include "base/error.h"
#include "base/progress.h"
#include "base/quoting.h"

namespace slipway {
namespace {

/// Kept here, since --request-timeout makes kubectl ignore the login of the pod that it runs in.
constexpr double kubectl_limit_s = 60;

/// Only its owner can read it, and it has no name by the time that it holds anything.
Descriptor nameless_file(std::string_view content = {}) {
  std::string path = std::filesystem::temp_directory_path() / "slipway-XXXXXX";
  Descriptor file{::mkostemp(path.data(), O_CLOEXEC)};
  if (file.get() < 0) throw file_error(errno, "create", path);
  ::unlink(path.c_str());
  for (std::size_t done = 0; done < content.size();) {
    const ssize_t count = ::pwrite(file.get(), content.data() + done, content.size() - done, static_cast<off_t>(done));
    if (count < 0) throw file_error(errno, "write", path);
    done += count;
  }
  return file;
}

std::string nameless_content(const Descriptor& file) {
  std::string content;
  std::array<char, 16384> buffer{};
  for (;;) {
    const ssize_t count = ::pread(file.get(), buffer.data(), buffer.size(), static_cast<off_t>(content.size()));
    if (count < 0) throw file_error(errno, "read", "kubectl's output");
    if (count == 0) return content;
    content.append(buffer.data(), count);
  }
}

/// It leads a process group, which takes in the login plugins that it starts and keeps a terminal's Ctrl-C from it.
pid_t spawn_kubectl(std::vector<std::string> words, const std::array<Descriptor, 3>& streams) {
  std::vector<char*> pointers(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) pointers[i] = words[i].data();
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  for (int number = 0; number < 3; ++number) {
    ::posix_spawn_file_actions_adddup2(&actions, streams.at(number).get(), number);
  }
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  pid_t child = 0;
  const int code = ::posix_spawnp(&child, "kubectl", &actions, &attributes, pointers.data(), environ);
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&actions);
  if (code == ENOENT) throw Error{Kind::environment, "--deployer kserve needs kubectl, which is not on PATH"};
  if (code != 0) throw file_error(code, "start", "kubectl");
  return child;
}

bool kubectl_succeeds(pid_t child, const KubectlCall& call) {
  int status = 0;
  try {
    for (const Stopwatch waited; ::waitpid(child, &status, WNOHANG) == 0;) {
      if (call.throw_if_cancelled) call.throw_if_cancelled();
      if (waited.seconds() > kubectl_limit_s) {
        throw Error{Kind::environment, "kubectl {}: no answer in {} s", call.arguments.front(), kubectl_limit_s};
      }
      std::this_thread::sleep_for(std::chrono::milliseconds{10});
    }
  } catch (...) {
    ::kill(-child, SIGKILL);
    ::waitpid(child, &status, 0);
    throw;
  }
  return status == 0;
}

}  // namespace

std::string kubectl_complaint(std::string_view errors) {
  std::string complaint;
  for (const auto range : std::views::split(errors, '\n')) {
    const std::string_view line{range};
    // As in "E0102 03:04:05.678901 ...".
    const bool is_log = line.find_first_not_of("0123456789", 1) == 5 && std::string_view{"IWE"}.contains(line.front());
    if (line.empty() || is_log || line.starts_with("Warning:")) continue;
    if (!complaint.empty()) complaint += ' ';
    complaint += line;
  }
  if (errors.empty()) return "it failed and gave no reason";
  return one_line(complaint.empty() ? errors : complaint, 1000);
}

std::string run_kubectl(const KubectlCall& call) {
  std::vector<std::string> words{"kubectl"};
  words.insert(words.end(), call.arguments.begin(), call.arguments.end());
  if (call.name_space) words.push_back("--namespace=" + *call.name_space);
  const std::array<Descriptor, 3> streams{nameless_file(call.input), nameless_file(), nameless_file()};
  if (kubectl_succeeds(spawn_kubectl(std::move(words), streams), call)) return nameless_content(streams[1]);
  throw Error{Kind::environment, "kubectl {}: {}", call.arguments.front(),
              kubectl_complaint(nameless_content(streams[2]))};
}

}  // namespace slipway
