#include "release/ledger.h"

#include <fcntl.h>
#include <fmt/chrono.h>

#include <cerrno>

#include "base/descriptor.h"
#include "base/error.h"
#include "base/folder.h"
#include "release/home.h"

namespace slipway {
namespace {

constexpr const char* schema_1[] = {
#include "release/assets/releases_1.sql.inc"
    ,
#include "release/assets/keys_1.sql.inc"
    ,
#include "release/assets/safety_1.sql.inc"
    ,
#include "release/assets/arena_1.sql.inc"
    ,
};

/// A released schema never changes: a change is a further entry.
constexpr Migration ledger_migrations[] = {schema_1};

}  // namespace

std::filesystem::path ledger_path(const std::filesystem::path& home) { return home / "ledger.db"; }

bool has_ledger(const std::filesystem::path& home) { return entry_exists(ledger_path(home)); }

std::unique_ptr<Database> open_ledger(const std::filesystem::path& home) {
  make_home(home);
  const std::filesystem::path path = ledger_path(home);
  // It holds conversations and the replicas' key. SQLite gives its other files the same permissions.
  if (Descriptor{::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)}.get() < 0 && errno != EEXIST) {
    throw file_error(errno, "create", path);
  }
  auto ledger = std::make_unique<Database>(path);
  migrate(*ledger, ledger_migrations, path.native());
  return ledger;
}

void migrate(Database& database, std::span<const Migration> migrations, std::string_view origin) {
  const auto version = [&] { return static_cast<std::size_t>(database.integer("PRAGMA user_version").value_or(0)); };
  if (version() == migrations.size()) return;
  database.transaction([&] {
    const std::size_t found = version();  // Another process may have been first.
    if (found > migrations.size()) {
      throw Error{Kind::bad_input,
                  "{}: a newer Slipway wrote this ledger (schema version {}; this one knows {}); upgrade Slipway, or "
                  "set another SLIPWAY_HOME",
                  origin, found, migrations.size()};
    }
    for (const Migration& migration : migrations.subspan(found)) {
      for (const char* script : migration) database.run_script(script);
    }
    database.execute(fmt::format("PRAGMA user_version = {}", migrations.size()));
  });
}

std::string ledger_secret(Database& ledger, std::string_view name) {
  // SQLite's generator is ChaCha20, seeded by the system.
  ledger.execute("INSERT OR IGNORE INTO settings VALUES (?, lower(hex(randomblob(32))))", {name});
  return *ledger.text("SELECT value FROM settings WHERE name = ?", {name});
}

std::string ledger_time(std::time_t time) { return fmt::format("{:%FT%TZ}", fmt::gmtime(time)); }

}  // namespace slipway
