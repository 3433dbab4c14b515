#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"

namespace slipway {

/// A place in a JSON document, which may hold nothing. Reading it as the wrong type, or outside its range, throws
/// bad_input that names the document and the place. Every Field keeps its document alive.
class Field {
 public:
  /// The root of a document, which must be an object. It is absent if `root` is null. Errors start with `origin`,
  /// unless that is empty.
  Field(std::string origin, std::shared_ptr<const Json> root);
  static Field parse(std::string origin, std::string_view text);

  /// Neither missing nor null.
  explicit operator bool() const;
  /// Not missing, though perhaps null.
  bool is_given() const { return nearest_ != nullptr && missing_.empty(); }
  bool is_text() const;
  bool is_list() const;
  bool is_object() const;
  bool is_zero() const;

  /// Null if it is missing.
  const Json& json() const;

  /// A member, which is absent if this is. Takes time in proportion to the number of members.
  Field operator[](std::string_view key) const;
  /// Of a field that members() gave.
  std::string_view key() const { return key_; }

  /// Both are empty if this is absent.
  std::vector<Field> items(std::size_t most = SIZE_MAX) const;
  std::vector<Field> members(std::size_t most = SIZE_MAX) const;

  const std::string& text() const;
  bool flag(bool if_absent) const;
  double number(double lowest, double highest, double if_absent) const;

  /// Some writers have only floating-point numbers, so 16.0 counts.
  std::int64_t integer(std::int64_t lowest = INT64_MIN, std::int64_t highest = INT64_MAX) const;
  std::optional<std::int64_t> optional_integer(std::int64_t lowest, std::int64_t highest) const;
  /// The id of one of `count` things, such as tokens.
  std::int32_t id(std::size_t count) const;

  /// The enumerator whose name this is.
  template <typename Enum>
  Enum choice(std::span<const std::string_view> names) const {
    return static_cast<Enum>(position_in(names));
  }

  /// Throws "origin: 'place' complaint".
  [[noreturn]] void fail(std::string_view complaint) const;
  /// Throws "origin: 'place' must be <expected>, not <this>".
  [[noreturn]] void must_be(std::string_view expected) const;
  /// Throws that this name is not among the `supported` ones.
  [[noreturn]] void refuse(std::string_view supported) const;

 private:
  struct Document;

  Field child(const Json& value, std::string_view key = {}) const;
  std::size_t position_in(std::span<const std::string_view> names) const;

  std::shared_ptr<const Document> document_;
  const Json* nearest_;  ///< The value, or the nearest thing around it that is not missing.
  std::string missing_;  ///< The way from there to a missing value, as ".key.key".
  std::string_view key_;
};

/// `text` as a JSON string, which also makes it safe to show.
std::string json_quoted(std::string_view text);

}  // namespace slipway
