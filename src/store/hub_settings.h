#pragma once

#include <filesystem>
#include <string>

namespace slipway {

/// What the HF_* variables and the stored token say, read as huggingface_hub reads them.
struct HubSettings {
  std::string endpoint;       ///< With no slash at its end.
  std::string authorization;  ///< The header's value, or empty if there is no token.
  std::filesystem::path cache;
  bool offline = false;
  double metadata_timeout_s = 0;
  double download_timeout_s = 0;

  static HubSettings from_environment();
};

}  // namespace slipway
