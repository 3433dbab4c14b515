#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace slipway {

/// What is known of a repository's file before it is downloaded.
struct HubFile {
  /// Its name in the cache: the SHA-256 of a large file, the Git blob SHA-1 of a small one, or a mirror's own tag.
  /// Empty if the server has yet to be asked.
  std::string etag;
  std::optional<std::uint64_t> size;
  std::string git_id;  ///< This and the next are kept only for huggingface_hub's use of the cached listing.
  std::string xet_hash;
};

/// By path within the repository. Every path is contained, and every etag is a plain file name.
using HubListing = std::map<std::string, HubFile, std::less<>>;

inline constexpr std::size_t sha1_digits = 40;
inline constexpr std::size_t sha256_digits = 64;

bool is_digest(std::string_view text, std::size_t digits);

struct HubRevision {
  std::string commit;
  HubListing files;
};

/// The readers give nothing for a text of another shape, as from a mirror that lacks the route, and throw for a path
/// or a commit that would lead out of the cache.
/// The reply of /api/models/REPOSITORY/revision/REVISION, which names the files and no more.
std::optional<HubRevision> read_revision_reply(std::string_view text);
/// One page of /api/models/REPOSITORY/tree/REVISION.
std::optional<HubListing> read_tree_reply(std::string_view text);
/// huggingface_hub's trees/COMMIT.json.
std::optional<HubListing> read_cached_tree(std::string_view text);

/// Nothing unless every file is fully described.
std::optional<std::string> write_cached_tree(const HubListing& listing);

}  // namespace slipway
