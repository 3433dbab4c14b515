#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace slipway {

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

  /// Where this machine keeps what it knows of it. Slipway's own entries there are hidden ones.
  std::filesystem::path cache_folder() const;
  /// The same, made if it is missing.
  std::filesystem::path make_cache_folder() const;
};

inline bool is_s3_address(std::string_view text) { return text.starts_with("s3://"); }

/// Reads `s3://bucket[/prefix]`. Throws bad_input on anything else.
S3Address parse_s3_address(std::string_view text);

/// An object of this name is in a folder while a push replaces its files, and stays if the push is cut off then.
inline constexpr std::string_view unfinished_push_name = ".slipway-unfinished";

}  // namespace slipway
