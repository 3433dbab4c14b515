#include "store/s3_marker.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/field.h"
#include "base/json.h"
#include "formats/shard_index.h"

namespace slipway {
namespace {

constexpr int s3_marker_version = 1;
constexpr std::uint64_t max_s3_marker_bytes = 64'000'000;

S3Marker parse_s3_marker(const Field& document) {
  document["format_version"].integer(s3_marker_version, s3_marker_version);
  S3Marker marker;
  for (const Field& change : document["changes"].items()) {
    const std::string name = change["name"].text();
    const std::string bare = name.substr(0, name.size() - (name.ends_with('/') ? 1 : 0));
    if (!is_contained_path(bare) || bare.contains('/')) change["name"].must_be("a plain name");
    marker[name] = change["etag"] ? std::optional{change["etag"].text()} : std::nullopt;
  }
  return marker;
}

void rewind_entry(S3Listing& listing, const S3Address& folder, const std::string& name, const std::string& etag) {
  const auto present = listing.objects.find(name);
  if (present != listing.objects.end() && present->second.etag == etag) return;
  const auto copy = listing.objects.find(std::string{set_aside_prefix} + name);
  if (copy == listing.objects.end()) {
    throw Error{Kind::environment, "a push to it was cut off, and the earlier {} is gone; run that push again", name};
  }
  listing.objects[name] = {folder / name, copy->second.size, copy->second.etag, true};
}

}  // namespace

std::string write_s3_marker(const S3Marker& marker) {
  Json changes = Json::array();
  for (const auto& [name, etag] : marker) changes.push_back({{"name", name}, {"etag", or_null(etag)}});
  return dump_json({{"format_version", s3_marker_version}, {"changes", std::move(changes)}}, 1) + '\n';
}

S3Marker read_s3_marker(S3Client& client, const S3Object& object) {
  try {
    const std::string text = client.read_text(object, 0, std::min(object.size, max_s3_marker_bytes));
    return parse_s3_marker(Field::parse(object.address.text(), text));
  } catch (const Error& error) {
    if (error.kind() != Kind::bad_input) throw;
    throw Error{Kind::environment, "{}; use the Slipway that wrote it, or delete it and push the release again",
                error.what()};
  }
}

bool rewind_to_whole_release(S3Client& client, S3Listing& listing) {
  const auto marker = listing.objects.extract(std::string{s3_marker_name});
  for (const auto& [name, etag] : marker ? read_s3_marker(client, marker.mapped()) : S3Marker{}) {
    if (name.ends_with('/')) {
      std::erase(listing.folders, name.substr(0, name.size() - 1));
    } else if (etag) {
      rewind_entry(listing, marker.mapped().address.parent(), name, *etag);
    } else {
      listing.objects.erase(name);
    }
  }
  std::erase_if(listing.objects, [](const auto& entry) { return entry.first.starts_with(set_aside_prefix); });
  return !marker.empty();
}

}  // namespace slipway
