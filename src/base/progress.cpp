#include "base/progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "base/task_scope.h"

namespace slipway {
namespace {

constexpr std::string_view erase_line = "\r\033[K";

bool on_terminal() {
  static const bool terminal = [] {
    const char* type = std::getenv("TERM");
    return ::isatty(STDERR_FILENO) == 1 && (type == nullptr || std::string_view{type} != "dumb");
  }();
  return terminal && TaskScope::current() == nullptr;
}

std::size_t terminal_columns() {
  winsize size{};
  return ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

void write_stderr(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); }

}  // namespace

void log_line(std::string_view line) {
  if (const TaskScope* task = TaskScope::current()) {
    task->log()(line);
  } else {
    write_stderr(fmt::format("{}{}\n", on_terminal() ? erase_line : "", line));
  }
}

Progress::Progress(std::string label, std::uint64_t total, Unit unit)
    : label_{std::move(label)}, total_{total}, unit_{unit} {}

Progress::~Progress() {
  if (on_terminal()) write_stderr(erase_line);
}

void Progress::advance(std::uint64_t amount) {
  const std::scoped_lock lock{mutex_};
  done_ += amount;
  show();
}

void Progress::set(std::uint64_t done) {
  const std::scoped_lock lock{mutex_};
  done_ = done;
  show();
}

void Progress::show() {
  if (since_shown_.seconds() < (on_terminal() ? 0.1 : 3.0)) return;
  since_shown_ = {};
  const double share = total_ == 0 ? 0 : std::min(1.0, static_cast<double>(done_) / static_cast<double>(total_));
  const auto amount = unit_ == Unit::bytes ? format_bytes : format_count;
  std::string counts = total_ == 0 ? amount(done_) : fmt::format("{:3.0f}%", share * 100);
  if (total_ > 0 && unit_ != Unit::share) counts += fmt::format("  {} of {}", amount(done_), amount(total_));
  if (!on_terminal()) {
    log_info("  {}: {}", label_, counts);
    return;
  }
  constexpr std::size_t bar_width = 24;
  const std::string filled(static_cast<std::size_t>(share * bar_width), '=');
  const std::string line = fmt::format("  {} [{:<{}}] {}", label_, filled, bar_width, counts);
  write_stderr(fmt::format("{}{}", erase_line, line.substr(0, terminal_columns() - 1)));
}

}  // namespace slipway
