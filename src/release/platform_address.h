#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "base/descriptor.h"

namespace slipway {

/// How commands on this machine reach the platform of a home.
struct PlatformAddress {
  std::string url;
  std::string token;  ///< New at every start. It proves that its sender can read the home.
};

/// Keeps the address in HOME/platform.json, for its owner alone. The file is locked for as long as this lives, so one
/// that a killed platform left is never believed.
class PublishedAddress {
 public:
  PublishedAddress(const std::filesystem::path& home, const PlatformAddress& address);
  PublishedAddress(const PublishedAddress&) = delete;
  PublishedAddress& operator=(const PublishedAddress&) = delete;
  ~PublishedAddress();

 private:
  std::filesystem::path path_;
  Descriptor file_;
};

/// Nothing if no platform is running there. Waits for one that is starting or stopping.
std::optional<PlatformAddress> find_platform(const std::filesystem::path& home);

}  // namespace slipway
