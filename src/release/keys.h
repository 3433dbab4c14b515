#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "release/database.h"

namespace slipway {

/// What the ledger knows of an access key.
struct AccessKey {
  std::string id;
  std::string owner;
  std::string role;  ///< "user" or "admin".
  std::string created;
  std::optional<std::string> revoked;
};

struct IssuedKey {
  AccessKey record;
  std::string secret;  ///< The ledger has only its hash.
};

/// Throws bad_input for what add_key() would refuse.
void check_key_fields(std::string_view owner, std::string_view role);

IssuedKey add_key(Database& ledger, const std::string& owner, const std::string& role);
/// Oldest first, with those that were revoked.
std::vector<AccessKey> list_keys(Database& ledger);
/// Throws not_found. Revoking a key again changes nothing.
AccessKey revoke_key(Database& ledger, const std::string& id);

/// Nothing if there is no such key, or it was revoked.
std::optional<AccessKey> find_key(Database& ledger, std::string_view secret);
/// Whether the text has the form of an issued key, unlike the placeholders that clients send when they have none.
bool looks_like_key(std::string_view secret);
/// Comparing digests takes a time that says nothing about the secrets.
std::string key_digest(std::string_view secret);

Json key_json(const AccessKey& key);

}  // namespace slipway
