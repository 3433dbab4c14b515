#pragma once

#include <string>
#include <string_view>

namespace slipway {

/// One word for a POSIX shell, quoted only if it has to be.
std::string shell_quoted(std::string_view text);

/// A name from a file: as it is, or quoted and escaped if it is empty or a terminal would act on it.
std::string printable_name(std::string_view name);

/// Another program's text, made safe for one line of a terminal and cut to about `max_bytes`.
std::string one_line(std::string_view text, std::size_t max_bytes = 300);

}  // namespace slipway
