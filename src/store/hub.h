#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace slipway {

struct HubLocation {
  std::string repository;  ///< "org/name"
  std::string revision = "main";
  std::string subfolder;       ///< Or one weights file.
  bool tried_as_path = false;  ///< Makes errors say that there is no such local path either.

  /// "hf://org/name@revision/subfolder", without the parts that are at their defaults.
  std::string text() const;
};

/// Reads `org/name[@revision]` or `hf://org/name[@revision][/subfolder]`. Nothing if the text has neither form.
/// The first form is marked as tried_as_path, since a local path wins over it.
std::optional<HubLocation> parse_hub_location(std::string_view text);

}  // namespace slipway
