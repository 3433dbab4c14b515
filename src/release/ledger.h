#pragma once

#include <ctime>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "release/database.h"

namespace slipway {

std::filesystem::path ledger_path(const std::filesystem::path& home);
bool has_ledger(const std::filesystem::path& home);

/// Opens HOME/ledger.db at the current schema, making or migrating it if need be. Other processes may have it open.
std::unique_ptr<Database> open_ledger(const std::filesystem::path& home);

/// The scripts that lead from one schema version to the next.
using Migration = std::span<const char* const>;

/// Runs those of `migrations` that the database has not had, all or none. Throws bad_input, naming `origin`, if it has
/// had more than these.
void migrate(Database& database, std::span<const Migration> migrations, std::string_view origin);

/// 64 random hexadecimal digits, which are made on first use and are the same for this ledger from then on.
std::string ledger_secret(Database& ledger, std::string_view name);

/// A time as the ledger holds it: "2026-01-02T03:04:05Z".
std::string ledger_time(std::time_t time = std::time(nullptr));

}  // namespace slipway
