#include "chat/remote/llama_child.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "base/descriptor.h"
#include "base/interrupt.h"
#include "base/progress.h"
#include "base/random.h"
#include "base/subprocess.h"
#include "base/wait.h"
#include "chat/remote/stoppable.h"

namespace slipway {
namespace {

constexpr double child_poll_s = 0.05;
constexpr double first_restart_pause_s = 0.1;
/// Also the life that counts as steady, and the most that a request waits for a restart.
constexpr double longest_restart_pause_s = 30;

std::string unused_loopback_port() {
  const Descriptor probe{::socket(AF_INET, SOCK_STREAM, 0)};
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* any = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  if (::bind(probe.get(), any, size) != 0 || ::getsockname(probe.get(), any, &size) != 0) {
    throw file_error(errno, "find", "a free port");
  }
  return fmt::to_string(ntohs(address.sin_port));
}

bool reports_health(const EngineEndpoint& endpoint, const std::stop_token& stop) {
  ClientRequest probe = endpoint.request("/health");
  probe.throw_if_cancelled = [&] { throw_if_stopped(stop); };
  const ClientResult result = HttpClient{}.send(probe);
  return result && result->succeeded();
}

}  // namespace

LlamaChild::LlamaChild(LlamaCommand command) : command_{std::move(command)} {
  std::future<void> started = first_start_.get_future();
  // A child dies with the thread that started it, so one thread starts them all.
  supervisor_ = std::jthread{[this](const std::stop_token& stop) { supervise(stop); }};
  while (started.wait_for(std::chrono::duration<double>{child_poll_s}) != std::future_status::ready)
    throw_if_interrupted();
  started.get();
}

EngineEndpoint LlamaChild::endpoint() const {
  const std::scoped_lock lock{mutex_};
  return endpoint_;
}

bool LlamaChild::is_up() const {
  const std::scoped_lock lock{mutex_};
  return up_;
}

std::optional<EngineEndpoint> LlamaChild::replacement(const EngineEndpoint& failed,
                                                      const std::function<void()>& throw_if_cancelled) const {
  // A death takes a moment to be noticed.
  for (const Stopwatch waited;;) {
    const bool up = is_up();
    if (EngineEndpoint latest = endpoint(); latest != failed) return latest;
    if (waited.seconds() > (up ? 2 : longest_restart_pause_s)) return std::nullopt;
    throw_if_cancelled();
    std::this_thread::sleep_for(std::chrono::duration<double>{child_poll_s});
  }
}

void LlamaChild::supervise(const std::stop_token& stop) {
  for (double pause_s = first_restart_pause_s;; pause_s = std::min(2 * pause_s, longest_restart_pause_s)) {
    const Stopwatch lived;
    std::string ending;
    try {
      ending = run_once(stop);
    } catch (const std::exception& failure) {
      ending = fmt::format("could not be run ({})", failure.what());
    }
    if (stop.stop_requested()) return;
    if (endpoint().root.empty()) {
      first_start_.set_exception(std::make_exception_ptr(
          Error{Kind::environment, "llama-server {} before it was ready; see its messages above", ending}));
      return;
    }
    if (lived.seconds() > longest_restart_pause_s) pause_s = first_restart_pause_s;
    log_info("llama-server {}; starting it again in {:.1f} s", ending, pause_s);
    if (!pause_unless_stopped(stop, pause_s)) return;
  }
}

std::string LlamaChild::run_once(const std::stop_token& stop) {
  const std::string port = unused_loopback_port();
  const std::string key = random_hex(16);
  LlamaCommand command = command_;
  command.words.insert(command.words.end(), {"--host", "127.0.0.1", "--port", port});
  command.variables["LLAMA_API_KEY"] = key;
  const EngineEndpoint address{.root = "http://127.0.0.1:" + port, .authorization = "Bearer " + key};

  Subprocess child{command.words, command.variables};
  for (bool ready = false; !child.wait(0) && pause_unless_stopped(stop, child_poll_s);) {
    if (ready) continue;
    ready = reports_health(address, stop);
    if (ready) announce(address);
  }
  {
    const std::scoped_lock lock{mutex_};
    up_ = false;
  }
  return child.stop(3).text();
}

void LlamaChild::announce(const EngineEndpoint& ready) {
  const std::scoped_lock lock{mutex_};
  up_ = true;
  if (std::exchange(endpoint_, ready).root.empty()) {
    first_start_.set_value();
  } else {
    log_info("llama-server is back");
  }
}

}  // namespace slipway
