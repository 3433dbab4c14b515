#include "release/keys.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cctype>

#include "base/error.h"
#include "base/hash.h"
#include "base/quoting.h"
#include "base/random.h"
#include "release/ledger.h"

namespace slipway {
namespace {

constexpr std::string_view issued_key_prefix = "slipway-key-";
constexpr std::size_t max_owner_bytes = 200;

std::vector<AccessKey> select_keys(Database& ledger, std::string_view condition, SqlValues values) {
  std::vector<AccessKey> keys;
  const auto take = [&keys](const SqlRow& row) {
    AccessKey& key = keys.emplace_back(row.text(0), row.text(1), row.text(2), row.text(3));
    if (!row.is_null(4)) key.revoked = row.text(4);
  };
  ledger.query(fmt::format("SELECT id, owner, role, created, revoked FROM keys {}", condition), values, take);
  return keys;
}

}  // namespace

void check_key_fields(std::string_view owner, std::string_view role) {
  if (role != "user" && role != "admin") {
    throw Error{Kind::bad_input, "--role must be user or admin, not '{}'", one_line(role)};
  }
  const bool has_control = std::ranges::any_of(owner, [](unsigned char letter) { return std::iscntrl(letter) != 0; });
  if (owner.find_first_not_of(' ') == std::string_view::npos || owner.size() > max_owner_bytes || has_control) {
    throw Error{Kind::bad_input, "a key's owner must be a name on one line, of at most {} bytes", max_owner_bytes};
  }
}

IssuedKey add_key(Database& ledger, const std::string& owner, const std::string& role) {
  check_key_fields(owner, role);
  const AccessKey key{.id = random_hex(4), .owner = owner, .role = role, .created = ledger_time()};
  // Whoever finds a key where it should not be can read from it which one to revoke.
  const std::string secret = fmt::format("{}{}-{}", issued_key_prefix, key.id, random_hex(24));
  ledger.execute("INSERT INTO keys (id, owner, role, sha256, created) VALUES (?, ?, ?, ?, ?)",
                 {key.id, key.owner, key.role, key_digest(secret), key.created});
  return {key, secret};
}

std::vector<AccessKey> list_keys(Database& ledger) { return select_keys(ledger, "ORDER BY rowid", {}); }

AccessKey revoke_key(Database& ledger, const std::string& id) {
  ledger.execute("UPDATE keys SET revoked = ? WHERE id = ? AND revoked IS NULL", {ledger_time(), id});
  const std::vector<AccessKey> found = select_keys(ledger, "WHERE id = ?", {id});
  if (!found.empty()) return found.front();
  if (looks_like_key(id)) throw Error{Kind::bad_input, "that is a key, not its id; `slipway key list` shows the ids"};
  throw Error{Kind::not_found, "there is no key '{}'; `slipway key list` shows the ids", one_line(id)};
}

std::optional<AccessKey> find_key(Database& ledger, std::string_view secret) {
  const std::vector<AccessKey> found =
      select_keys(ledger, "WHERE sha256 = ? AND revoked IS NULL", {key_digest(secret)});
  return found.empty() ? std::nullopt : std::optional{found.front()};
}

bool looks_like_key(std::string_view secret) { return secret.starts_with(issued_key_prefix); }

std::string key_digest(std::string_view secret) {
  // A key is 192 random bits, so a slow hash would add nothing.
  return sha256_of(secret);
}

Json key_json(const AccessKey& key) {
  return {{"id", key.id}, {"owner", key.owner}, {"role", key.role}, {"created", key.created}, {"revoked", key.revoked}};
}

}  // namespace slipway
