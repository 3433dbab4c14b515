#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace slipway {

/// What a push puts before the name of its copy of a file that it replaces.
inline constexpr std::string_view set_aside_prefix = ".slipway-earlier-";

/// An object, or the objects whose keys start with its key and a slash.
struct S3Address {
  std::string bucket;
  std::string key;  ///< Has no slash at either end. Empty for the whole bucket.

  std::string text() const;
  /// What the keys inside it start with.
  std::string prefix() const { return key.empty() ? "" : key + '/'; }
  S3Address operator/(const std::string& path) const { return {bucket, prefix() + path}; }
  S3Address parent() const;
  /// The last part of its key.
  std::string name() const;
  S3Address set_aside() const { return parent() / (std::string{set_aside_prefix} + name()); }

  /// Where this machine keeps what it knows of it. Slipway's own entries there are hidden ones.
  std::filesystem::path cache_folder() const;
  /// The same, made if it is missing.
  std::filesystem::path make_cache_folder() const;
};

inline bool is_s3_address(std::string_view text) { return text.starts_with("s3://"); }

/// Reads `s3://bucket[/prefix]`. Throws bad_input on anything else.
S3Address parse_s3_address(std::string_view text);

}  // namespace slipway
