#include "store/s3_address.h"

#include <algorithm>
#include <cctype>

#include "base/error.h"
#include "base/home.h"
#include "formats/shard_index.h"

namespace slipway {
namespace {

/// Wider than AWS's present rule, since old buckets and other servers allow capitals and underscores.
bool is_bucket_name(std::string_view name) {
  const auto is_allowed = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '.' || letter == '-' || letter == '_';
  };
  return !name.empty() && name.size() <= 255 && name.front() != '.' && std::ranges::all_of(name, is_allowed);
}

}  // namespace

std::string S3Address::text() const { return fmt::format("s3://{}{}{}", bucket, key.empty() ? "" : "/", key); }

S3Address S3Address::parent() const { return {bucket, key.contains('/') ? key.substr(0, key.rfind('/')) : ""}; }

std::string S3Address::name() const { return key.substr(key.rfind('/') + 1); }

std::filesystem::path S3Address::cache_folder() const {
  const std::filesystem::path top = slipway_home() / "cache" / "s3" / bucket;
  return key.empty() ? top : top / key;
}

std::filesystem::path S3Address::make_cache_folder() const {
  make_home(slipway_home());
  std::filesystem::path folder = cache_folder();
  std::error_code failure;
  create_directories(folder, failure);
  if (failure) {
    throw Error{Kind::environment, "{}: cannot create: {}; set SLIPWAY_HOME to a folder that can be written", folder,
                failure.message()};
  }
  return folder;
}

S3Address parse_s3_address(std::string_view text) {
  std::string_view rest = is_s3_address(text) ? text.substr(5) : "";
  if (rest.ends_with('/')) rest.remove_suffix(1);
  const std::string_view bucket = rest.substr(0, rest.find('/'));
  if (!is_bucket_name(bucket)) {
    // The text is not shown, since what is wrong with it may be a key and a secret before an @.
    throw Error{Kind::bad_input,
                "an S3 address is s3://bucket/prefix, where the bucket has only letters, digits, dots and hyphens"};
  }
  if (!is_contained_path(rest)) {
    throw Error{Kind::bad_input, "{:?}: a prefix cannot have a control character, or a part that is empty, '.' or '..'",
                text};
  }
  return {std::string{bucket}, std::string{rest.substr(std::min(bucket.size() + 1, rest.size()))}};
}

}  // namespace slipway
