#pragma once

#include <filesystem>
#include <string>
#include <string_view>

/// Where proven artifacts are kept. An address is an absolute folder or `s3://bucket/prefix`.
namespace slipway {

inline constexpr std::string_view receipt_file = "slipway.json";

inline bool is_in_s3(std::string_view address) { return address.starts_with("s3://"); }

/// Throws bad_input unless `store` can be an address.
void check_store(const std::string& store);

/// `name` under `address`, or with an empty name, `address` itself.
std::string address_under(const std::string& address, std::string_view name);

/// Whether there is any file at or under the address.
bool is_occupied(const std::string& address);

/// Puts the artifact in `folder` at `address` in place of what is there, durably. `folder` stays.
void put_artifact(const std::filesystem::path& folder, const std::string& address);

/// Makes `folder` a copy of a stored artifact, by hard links where it can. Throws check_failed if a file is not what
/// the receipt says.
void copy_artifact(const std::string& address, const std::filesystem::path& folder);

/// With all that is under it. It need not exist.
void remove_artifact(const std::string& address);

}  // namespace slipway
