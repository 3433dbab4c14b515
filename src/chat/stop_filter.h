#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace slipway {

/// Passes text on up to the first stop string to be completed, the same however the text is cut. Of two that are
/// completed together, the longer counts.
class StopFilter {
 public:
  /// None may be empty.
  explicit StopFilter(std::vector<std::string> stops);

  /// The text that is now known to come before any stop string. What might begin one is held back.
  std::string push(std::string_view text);

  /// What was held back, for when no more text will come.
  std::string finish();

  bool stopped() const { return stopped_; }
  bool is_stop(std::string_view text) const;

 private:
  std::vector<std::string> stops_;
  std::string held_;
  bool stopped_ = false;
};

}  // namespace slipway
