#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "tensor/checkpoint.h"
#include "text/token.h"

namespace slipway::tokenizer {

/// A place in a JSON document, which may hold nothing. Reading it as the wrong type throws bad_input that names the
/// file and the place.
class Field {
 public:
  /// The root of a document, which must be an object. It is absent if `root` is null.
  Field(std::string origin, std::shared_ptr<const Json> root);
  static Field parse(std::string origin, std::string_view text);
  /// Absent if there is no such file.
  static Field open(const SideFiles& files, std::string_view name);

  /// Neither missing nor null.
  explicit operator bool() const;
  /// Not missing, though perhaps null.
  bool is_given() const { return value_ != nullptr; }
  bool is_text() const;
  bool is_list() const;
  bool is_object() const;
  bool is_zero() const;

  /// A member, which is absent if this is. `key` must outlive it. Takes time in proportion to the number of members.
  Field operator[](std::string_view key) const;
  std::string_view key() const { return key_; }

  /// Both are empty if this is absent.
  std::vector<Field> items() const;
  std::vector<Field> members() const;

  const std::string& text() const;
  std::int64_t integer() const;
  bool flag(bool if_absent) const;

  /// An id in a vocabulary of `count` tokens.
  Token token(std::size_t count) const;

  /// The enumerator whose name this is.
  template <typename Enum>
  Enum choice(std::span<const std::string_view> names) const {
    return static_cast<Enum>(position_in(names));
  }

  /// Throws "file: place complaint".
  [[noreturn]] void fail(std::string_view complaint) const;
  /// Throws that this name is not among the `supported` ones.
  [[noreturn]] void refuse(std::string_view supported) const;

 private:
  struct Document;

  Field child(const Json* value, std::string_view key) const;
  std::size_t position_in(std::span<const std::string_view> names) const;
  void expect(bool condition, std::string_view what) const;

  std::shared_ptr<const Document> document_;
  const Json* value_;
  const Json* anchor_;  ///< The value, or the nearest thing around it that is not missing.
  std::string_view key_;
};

/// `text` as a JSON string, which also makes it safe to show.
std::string json_quoted(std::string_view text);

}  // namespace slipway::tokenizer
