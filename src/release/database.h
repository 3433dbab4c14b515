#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

struct sqlite3;
struct sqlite3_stmt;

namespace slipway {

/// A value bound to a `?`. Users' text reaches SQL in no other way.
using SqlValue = std::variant<std::nullptr_t, std::int64_t, double, std::string_view>;
using SqlValues = std::initializer_list<SqlValue>;

/// The current row of a query.
class SqlRow {
 public:
  explicit SqlRow(sqlite3_stmt* statement) : statement_{statement} {}

  bool is_null(int column) const;
  std::int64_t integer(int column) const;
  double real(int column) const;
  std::string text(int column) const;

 private:
  sqlite3_stmt* statement_;
};

/// A SQLite file. A change is on disk when its call returns. Safe to use from many threads, which take turns.
class Database {
 public:
  explicit Database(std::filesystem::path path);

  /// Runs several statements that have no parameters.
  void run_script(const char* script);

  /// Returns how many rows changed.
  std::int64_t execute(std::string_view sql, SqlValues values = {});
  void query(std::string_view sql, SqlValues values, const std::function<void(const SqlRow&)>& on_row);

  /// The first column of the first row, unless there is none or it is null.
  std::optional<std::int64_t> integer(std::string_view sql, SqlValues values = {});
  std::optional<std::string> text(std::string_view sql, SqlValues values = {});

  /// All of `work` takes effect, or if it throws, none. Other threads wait. Transactions may nest.
  void transaction(const std::function<void()>& work);

 private:
  void check(int status) const;

  std::filesystem::path path_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_;
  std::recursive_mutex mutex_;
};

}  // namespace slipway
