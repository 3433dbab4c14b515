#include <algorithm>
#include <cctype>

#include "base/format.h"
#include "base/strings.h"
#include "formats/shard_index.h"
#include "store/hub.h"

namespace slipway {
namespace {

constexpr std::string_view scheme = "hf://";

/// The Hub's rule for each half of a name. It keeps "--" free to separate them in the cache.
bool is_name_part(std::string_view part) {
  const auto is_word = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; };
  return !part.empty() && part.size() <= 96 && is_word(part.front()) && is_word(part.back()) && !part.contains("--") &&
         !part.contains("..") &&
         std::ranges::all_of(part, [&](char letter) { return is_word(letter) || letter == '-' || letter == '.'; });
}

/// Takes the text before the first of `stops`, and leaves the stop.
std::string_view take_until(std::string_view& text, std::string_view stops, std::size_t from = 0) {
  const std::string_view taken = text.substr(0, text.find_first_of(stops, from));
  text.remove_prefix(taken.size());
  return taken;
}

/// Where a subfolder may follow, a slash ends the revision, except in the Hub's own references.
std::string_view take_revision(std::string_view& text) {
  for (const std::string_view reference : {"refs/pr/", "refs/convert/"}) {
    if (text.starts_with(reference)) return take_until(text, "/", reference.size());
  }
  return take_until(text, "/");
}

}  // namespace

std::string HubLocation::text() const {
  return fmt::format("{}{}{}{}", scheme, repository, revision == "main" ? "" : "@" + replace_all(revision, "/", "%2F"),
                     subfolder.empty() ? "" : "/" + subfolder);
}

std::optional<HubLocation> parse_hub_location(std::string_view text) {
  const bool bare = !take_prefix(text, scheme);
  const std::string_view owner = take_until(text, "/");
  take_prefix(text, "/");
  const std::string_view name = take_until(text, "/@");
  if (!is_name_part(owner) || !is_name_part(name)) return std::nullopt;
  HubLocation location{.repository = fmt::format("{}/{}", owner, name), .tried_as_path = bare};
  if (take_prefix(text, "@")) {
    location.revision = replace_all(bare ? take_until(text, "") : take_revision(text), "%2F", "/");
    if (!is_contained_path(location.revision)) return std::nullopt;
  }
  if (bare && !text.empty()) return std::nullopt;
  if (text.ends_with('/')) text.remove_suffix(1);
  if (take_prefix(text, "/") && !is_contained_path(text)) return std::nullopt;
  location.subfolder = text;
  return location;
}

}  // namespace slipway
