#include "base/interrupt.h"

#include <unistd.h>

#include <atomic>
#include <csignal>

#include "base/error.h"
#include "base/task_scope.h"

namespace slipway {
namespace {

std::atomic<bool> raised{false};

void on_signal(int number) {
  if (raised.exchange(true)) ::_exit(128 + number);
}

}  // namespace

void catch_interrupts() {
  // No SA_RESTART: a read that waits on the terminal should return.
  struct sigaction action{};
  action.sa_handler = on_signal;
  ::sigaction(SIGINT, &action, nullptr);
  ::sigaction(SIGTERM, &action, nullptr);
  // A closed socket or a file size limit should be an error from the call, not a sudden end.
  action.sa_handler = SIG_IGN;
  ::sigaction(SIGPIPE, &action, nullptr);
  ::sigaction(SIGXFSZ, &action, nullptr);
}

bool interrupted() {
  const TaskScope* task = TaskScope::current();
  return raised.load(std::memory_order_relaxed) || (task != nullptr && task->stop().stop_requested());
}

void throw_if_interrupted() {
  if (interrupted()) throw Error{Kind::interrupted, "interrupted"};
}

}  // namespace slipway
