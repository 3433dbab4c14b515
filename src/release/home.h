#pragma once

#include <filesystem>
#include <string>

#include "base/descriptor.h"
#include "base/error.h"
#include "base/home.h"

namespace slipway {

/// A platform is running in the home already.
class HomeInUse : public Error {
 public:
  /// `url` is that platform's, if it is known.
  explicit HomeInUse(const std::filesystem::path& home, const std::string& url = {})
      : Error{Kind::bad_input,
              "a platform is already running in {}{}; stop it with `slipway down`, or set another SLIPWAY_HOME", home,
              url.empty() ? "" : ", at " + url} {}
};

/// Keeps every other platform out of a home until it is destroyed, or this process dies.
class HomeLock {
 public:
  /// Throws HomeInUse.
  explicit HomeLock(const std::filesystem::path& home);

 private:
  Descriptor file_;
};

}  // namespace slipway
