#pragma once

#include <stdexcept>
#include <string_view>

#include "base/format.h"

namespace slipway {

enum class Kind {
  check_failed,  ///< A verification or a gate said no.
  bad_input,     ///< The user's flags, files or request are wrong.
  not_found,     ///< The file, repository, model or route does not exist.
  unauthorized,  ///< A key or token is missing or not accepted.
  overloaded,    ///< Try again later.
  environment,   ///< The disk, the network or the system failed.
  interrupted,   ///< SIGINT or SIGTERM.
};

/// The one exception type. Its message names the file, the cause and what to do.
class Error : public std::runtime_error {
 public:
  template <typename... Args>
  Error(Kind kind, fmt::format_string<Args...> message, Args&&... args)
      : std::runtime_error{fmt::vformat(message, fmt::make_format_args(args...))}, kind_{kind} {}

  Kind kind() const { return kind_; }

  /// The same error, as "context: message".
  Error within(std::string_view context) const;

 private:
  Kind kind_;
};

int exit_status(Kind kind);
int http_status(Kind kind);

/// "path: cannot <action>: <reason>" for an errno value. A path that is missing or of the wrong sort is the user's
/// error, and everything else is the environment's.
Error file_error(int code, std::string_view action, const std::filesystem::path& path);

}  // namespace slipway
