#include "base/event_stream.h"

#include <utility>

#include "base/error.h"

namespace slipway {

void EventStream::push(std::string_view bytes, const std::function<void(std::string_view data)>& on_data) {
  constexpr std::size_t max_event_bytes = 64'000'000;
  for (std::size_t end = 0; (end = bytes.find('\n')) != std::string_view::npos; bytes.remove_prefix(end + 1)) {
    std::string line = std::exchange(line_, {}).append(bytes.substr(0, end));
    if (line.ends_with('\r')) line.pop_back();
    if (line.starts_with("data:")) {
      if (!data_.empty()) data_ += '\n';
      data_.append(line, line.starts_with("data: ") ? 6 : 5);
    } else if (line.empty() && !data_.empty()) {
      on_data(std::exchange(data_, {}));
    }
  }
  line_ += bytes;
  if (line_.size() + data_.size() > max_event_bytes) {
    throw Error{Kind::environment, "the server sent an event of more than {}", format_bytes(max_event_bytes)};
  }
}

}  // namespace slipway
