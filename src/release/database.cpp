#include "release/database.h"

#include <sqlite3.h>

#include <utility>

#include "base/error.h"

namespace slipway {
namespace {

constexpr int busy_timeout_ms = 10'000;

struct ValueBinder {
  sqlite3_stmt* statement;
  int position;

  int operator()(std::nullptr_t) const { return sqlite3_bind_null(statement, position); }
  int operator()(std::int64_t value) const { return sqlite3_bind_int64(statement, position, value); }
  int operator()(double value) const { return sqlite3_bind_double(statement, position, value); }
  int operator()(std::string_view value) const {
    // SQLite takes a null pointer for NULL, even with a length of 0.
    return sqlite3_bind_text64(statement, position, value.empty() ? "" : value.data(), value.size(), SQLITE_STATIC,
                               SQLITE_UTF8);
  }
};

}  // namespace

bool SqlRow::is_null(int column) const { return sqlite3_column_type(statement_, column) == SQLITE_NULL; }
std::int64_t SqlRow::integer(int column) const { return sqlite3_column_int64(statement_, column); }
double SqlRow::real(int column) const { return sqlite3_column_double(statement_, column); }

std::string SqlRow::text(int column) const {
  const auto* characters = reinterpret_cast<const char*>(sqlite3_column_text(statement_, column));
  if (characters == nullptr) return "";
  return {characters, static_cast<std::size_t>(sqlite3_column_bytes(statement_, column))};
}

Database::Database(std::filesystem::path path) : path_{std::move(path)}, connection_{nullptr, sqlite3_close_v2} {
  sqlite3* opened = nullptr;
  const int status = sqlite3_open_v2(path_.c_str(), &opened, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, nullptr);
  connection_.reset(opened);
  check(status);
  sqlite3_busy_timeout(opened, busy_timeout_ms);
  run_script("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON");
}

void Database::check(int status) const {
  if (status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE) return;
  const bool damaged = status == SQLITE_NOTADB || status == SQLITE_CORRUPT;
  throw Error{damaged ? Kind::bad_input : Kind::environment, "{}: {}{}", path_, sqlite3_errmsg(connection_.get()),
              damaged ? "; restore it from a backup" : ""};
}

void Database::run_script(const char* script) {
  const std::scoped_lock lock{mutex_};
  check(sqlite3_exec(connection_.get(), script, nullptr, nullptr, nullptr));
}

void Database::query(std::string_view sql, SqlValues values, const std::function<void(const SqlRow&)>& on_row) {
  const std::scoped_lock lock{mutex_};
  sqlite3_stmt* prepared = nullptr;
  check(sqlite3_prepare_v2(connection_.get(), sql.data(), static_cast<int>(sql.size()), &prepared, nullptr));
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement{prepared, sqlite3_finalize};
  int position = 0;
  for (const SqlValue& value : values) check(std::visit(ValueBinder{prepared, ++position}, value));
  int status = 0;
  while ((status = sqlite3_step(prepared)) == SQLITE_ROW) on_row(SqlRow{prepared});
  check(status);
}

std::int64_t Database::execute(std::string_view sql, SqlValues values) {
  const std::scoped_lock lock{mutex_};
  query(sql, values, [](const SqlRow&) {});
  return sqlite3_changes64(connection_.get());
}

std::optional<std::int64_t> Database::integer(std::string_view sql, SqlValues values) {
  std::optional<std::int64_t> found;
  query(sql, values, [&, first = true](const SqlRow& row) mutable {
    if (std::exchange(first, false) && !row.is_null(0)) found = row.integer(0);
  });
  return found;
}

std::optional<std::string> Database::text(std::string_view sql, SqlValues values) {
  std::optional<std::string> found;
  query(sql, values, [&, first = true](const SqlRow& row) mutable {
    if (std::exchange(first, false) && !row.is_null(0)) found = row.text(0);
  });
  return found;
}

void Database::transaction(const std::function<void()>& work) {
  const std::scoped_lock lock{mutex_};
  const bool outermost = sqlite3_get_autocommit(connection_.get()) != 0;
  // Taking the write lock at once makes another process's write wait its turn instead of failing this one halfway.
  run_script(outermost ? "BEGIN IMMEDIATE" : "SAVEPOINT nested");
  try {
    work();
    run_script(outermost ? "COMMIT" : "RELEASE nested");
  } catch (...) {
    // Fails harmlessly where SQLite has rolled back already, as after a full disk.
    sqlite3_exec(connection_.get(), outermost ? "ROLLBACK" : "ROLLBACK TO nested; RELEASE nested", nullptr, nullptr,
                 nullptr);
    throw;
  }
}

}  // namespace slipway
