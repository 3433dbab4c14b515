#pragma once

#include <array>
#include <optional>
#include <span>
#include <string_view>

#include "text/jinja/value.h"

namespace slipway::jinja {

struct Parameter {
  std::string_view name;
  std::optional<Value> fallback;  ///< Without one the parameter is required.
};

struct Arguments {
  List positional;
  Dict named;

  /// One value for each parameter, by Python's rules. Throws if an argument is missing or left over.
  template <std::size_t Count>
  std::array<Value, Count> bind(const Parameter (&parameters)[Count]) const {
    std::array<Value, Count> values;
    bind_into(parameters, values);
    return values;
  }

  /// The one required argument.
  Value only(std::string_view name) const;
  void expect_none() const { bind_into({}, {}); }
  void bind_into(std::span<const Parameter> parameters, std::span<Value> values) const;

  /// Without the first `count` positional arguments.
  Arguments after(std::size_t count) const;
};

/// A row in a table of filters, tests or methods.
template <typename Result>
struct Builtin {
  std::string_view name;
  Result (*call)(const Value& subject, const Arguments& arguments);
};

/// Null if the table has no such row.
template <typename Result, std::size_t Count>
const Builtin<Result>* find_builtin(const Builtin<Result> (&table)[Count], std::string_view name) {
  for (const Builtin<Result>& row : table) {
    if (row.name == name) return &row;
  }
  return nullptr;
}

}  // namespace slipway::jinja
