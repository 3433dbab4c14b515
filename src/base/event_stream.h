#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace slipway {

/// Reads server-sent events as they arrive, however they are cut.
class EventStream {
 public:
  /// Calls `on_data` with the data of each event that these bytes complete. Throws environment beyond 64 MB an event.
  void push(std::string_view bytes, const std::function<void(std::string_view data)>& on_data);

 private:
  std::string line_;
  std::string data_;
};

}  // namespace slipway
