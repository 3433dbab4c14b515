#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/json.h"

namespace slipway {

/// A value in a request, with the name that errors call it by. Reading it as the wrong type, or outside its range,
/// throws bad_input. It refers to the JSON, which must outlive it.
class Field {
 public:
  /// The whole body, which must be an object.
  explicit Field(const Json& body);

  /// False if the field is absent or null, which OpenAI's protocol treats alike.
  explicit operator bool() const;

  const Json& json() const { return *value_; }
  const std::string& name() const { return name_; }

  /// A member of this object. A field that is absent has only absent members.
  Field operator[](std::string_view key) const;
  /// All members of this object, with their keys.
  std::vector<std::pair<std::string, Field>> members(std::size_t most) const;
  std::vector<Field> items(std::size_t most) const;

  std::string text() const;
  bool flag(bool otherwise) const;
  double number(double lowest, double highest, double otherwise) const;
  std::optional<std::int64_t> integer(std::int64_t lowest, std::int64_t highest) const;

  /// "'name' must be <expected>, not <this>"
  Error must_be(std::string_view expected) const;

 private:
  Field(const Json& value, std::string name) : value_{&value}, name_{std::move(name)} {}

  std::string member_name(std::string_view key) const;

  const Json* value_;
  std::string name_;
};

}  // namespace slipway
