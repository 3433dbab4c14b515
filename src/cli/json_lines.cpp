#include "cli/json_lines.h"

#include <nlohmann/json.hpp>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <string>

#include "base/error_context.h"
#include "base/interrupt.h"
#include "base/progress.h"
#include "cli/command.h"

namespace slipway {
namespace {

constexpr std::size_t max_json_line_bytes = 16'000'000;

class InputLines {
 public:
  /// Nothing at the end of the input.
  std::optional<std::string> next() {
    std::size_t end = pending_.find('\n');
    while (end == std::string::npos && !ended_) {
      if (pending_.size() > max_json_line_bytes) {
        throw Error{Kind::bad_input, "is over {}; write one JSON object on each line",
                    format_bytes(max_json_line_bytes)};
      }
      const std::size_t searched = pending_.size();
      read_more();
      end = pending_.find('\n', searched);
    }
    if (pending_.empty()) return std::nullopt;
    std::string line = pending_.substr(0, end);
    pending_.erase(0, line.size() + 1);
    return line;
  }

 private:
  void read_more() {
    std::array<char, 65536> buffer{};
    const ssize_t count = ::read(STDIN_FILENO, buffer.data(), buffer.size());
    if (count < 0 && errno != EINTR) throw file_error(errno, "read", "standard input");
    throw_if_interrupted();
    if (count > 0) pending_.append(buffer.data(), count);
    ended_ = count == 0;
  }

  std::string pending_;
  bool ended_ = false;
};

}  // namespace

void answer_json_lines(const std::function<Json(const Field&)>& answer) {
  if (::isatty(STDIN_FILENO) != 0) log_line("Type a JSON object on each line, then press Ctrl-D.");
  InputLines lines;
  for (std::size_t number = 1;; ++number) {
    throw_if_interrupted();
    const std::string origin = fmt::format("standard input, line {}", number);
    const std::optional<std::string> line = within(origin, [&] { return lines.next(); });
    if (!line) return;
    if (line->find_first_not_of(" \t\r") == std::string::npos) continue;
    const auto document = std::make_shared<const Json>(parse_json(*line, origin));
    print_text(dump_json(within(origin, [&] { return answer({"", document}); })) + '\n');
  }
}

}  // namespace slipway
