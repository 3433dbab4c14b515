#include "store/hub_listing.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/json.h"
#include "formats/shard_index.h"

namespace slipway {
namespace {

constexpr int tree_format_version = 1;

Json parse_or_null(std::string_view text) {
  try {
    return parse_json(text, "listing");
  } catch (const Error&) {
    return nullptr;
  }
}

/// Null if it is missing, or if `object` is not one.
const Json& member(const Json& object, const char* key) {
  static const Json null;
  const auto found = object.find(key);
  return found == object.end() ? null : *found;
}

std::string text_of(const Json& value) { return value.is_string() ? value.get<std::string>() : ""; }

[[noreturn]] void refuse(std::string_view what, const Json& value) {
  throw Error{Kind::environment, "the server gave {} as a {}, which is not one; check HF_ENDPOINT",
              dump_json(value).substr(0, 200), what};
}

std::string checked_path(const Json& path) {
  if (!is_contained_path(text_of(path))) refuse("path within the repository", path);
  return text_of(path);
}

/// The Hub masks the hashes of a gated repository. Such a file is left to be asked about.
HubFile describe(const Json& size, const Json& git_id, const Json& large_file_id, const Json& xet_hash) {
  HubFile file{.git_id = text_of(git_id), .xet_hash = text_of(xet_hash)};
  if (size.is_number_unsigned()) file.size = size.get<std::uint64_t>();
  if (is_digest(text_of(large_file_id), sha256_digits)) file.etag = text_of(large_file_id);
  if (large_file_id.is_null() && is_digest(file.git_id, sha1_digits)) file.etag = file.git_id;
  return file;
}

}  // namespace

bool is_digest(std::string_view text, std::size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

std::optional<HubRevision> read_revision_reply(std::string_view text) {
  const Json reply = parse_or_null(text);
  const Json& commit = member(reply, "sha");
  if (commit.is_null()) return std::nullopt;
  if (!is_digest(text_of(commit), sha1_digits)) refuse("commit", commit);
  HubRevision revision{.commit = text_of(commit)};
  for (const Json& sibling : member(reply, "siblings")) revision.files[checked_path(member(sibling, "rfilename"))] = {};
  return revision;
}

std::optional<HubListing> read_tree_reply(std::string_view text) {
  const Json reply = parse_or_null(text);
  if (!reply.is_array()) return std::nullopt;
  HubListing listing;
  for (const Json& entry : reply) {
    if (text_of(member(entry, "type")) != "file") continue;
    listing[checked_path(member(entry, "path"))] = describe(
        member(entry, "size"), member(entry, "oid"), member(member(entry, "lfs"), "oid"), member(entry, "xetHash"));
  }
  return listing;
}

std::optional<HubListing> read_cached_tree(std::string_view text) {
  const Json tree = parse_or_null(text);
  const Json& files = member(tree, "files");
  if (member(tree, "format_version") != tree_format_version || !files.is_object()) return std::nullopt;
  HubListing listing;
  for (const auto& [path, entry] : files.items()) {
    if (!is_contained_path(path)) return std::nullopt;
    listing[path] = describe(member(entry, "size"), member(entry, "blob_id"), member(entry, "lfs_sha256"),
                             member(entry, "xet_hash"));
  }
  return listing;
}

std::optional<std::string> write_cached_tree(const HubListing& listing) {
  Json::object_t files;
  files.reserve(listing.size());
  for (const auto& [path, file] : listing) {
    if (file.etag.empty() || file.git_id.empty() || !file.size) return std::nullopt;
    Json entry{{"size", *file.size}, {"blob_id", file.git_id}};
    if (file.etag != file.git_id) entry.update({{"lfs_sha256", file.etag}, {"lfs_size", *file.size}});
    if (!file.xet_hash.empty()) entry["xet_hash"] = file.xet_hash;
    files.Container::emplace_back(path, std::move(entry));
  }
  return dump_json({{"format_version", tree_format_version}, {"files", std::move(files)}}, 1);
}

}  // namespace slipway
