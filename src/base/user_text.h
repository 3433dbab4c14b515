#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "base/byte_source.h"

/// Text files as people save them: UTF-8, or with a byte order mark also UTF-16 or UTF-32.
namespace slipway {

/// Gives the text as UTF-8 without the mark, in pieces that never split a character, in bounded memory. Throws
/// bad_input, naming `origin` and the line, for any other encoding.
void read_user_text(const ByteSource& file, std::string_view origin, const std::function<void(std::string_view)>& take);

/// The same for bytes that are in memory.
std::string user_text(std::string_view bytes, std::string_view origin);

}  // namespace slipway
