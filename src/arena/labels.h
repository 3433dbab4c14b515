#pragma once

#include <string>
#include <string_view>

/// Names and words as people type them.
namespace slipway {

/// Without the white space around it, including the no-break and zero-width spaces that pasting brings along.
std::string_view without_padding(std::string_view text);

/// With a line feed for each line end of Windows or the old Mac.
std::string with_line_feeds(std::string_view text);

/// In lowercase, and with one form for all that Unicode deems the same letter (NFKC).
std::string case_folded(std::string_view text);

/// The same without ASCII punctuation and spaces, so that "Model A" and "model_a" are both "modela".
std::string label_key(std::string_view text);

}  // namespace slipway
