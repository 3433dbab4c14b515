#pragma once

#include <string>
#include <string_view>

namespace slipway {

/// Turns bytes that arrive in parts into valid UTF-8, the same however they are cut. Each longest run that starts a
/// character but cannot finish it becomes one U+FFFD, as Unicode recommends and Python does.
class Utf8Decoder {
 public:
  /// The text that these bytes complete. An unfinished character is held back.
  std::string push(std::string_view bytes);

  /// U+FFFD if a character is unfinished, and otherwise nothing.
  std::string finish();

 private:
  std::string unfinished_;
};

bool is_valid_utf8(std::string_view bytes);

/// How many characters start in these bytes.
std::size_t characters_begun(std::string_view bytes);

}  // namespace slipway
