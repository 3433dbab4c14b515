#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace slipway {

struct HubLocation {
  std::string repository;  ///< "org/name"
  std::string revision = "main";
  std::string subfolder;
};

/// Reads `org/name[@revision]` or `hf://org/name[@revision][/subfolder]`. Nothing if the text has neither form.
std::optional<HubLocation> parse_hub_location(std::string_view text);

enum class Fetch {
  side_files,  ///< Config, tokenizer, chat template, card, licence and custom code.
  model,       ///< Those and the weights.
};

/// Brings the files into the standard Hub cache, unless they are there, and returns their folder in the snapshot.
std::filesystem::path fetch_from_hub(const HubLocation& location, Fetch what);

}  // namespace slipway
