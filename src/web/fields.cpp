#include "web/fields.h"

#include <nlohmann/json.hpp>

#include <cmath>

namespace slipway {
namespace {

const Json absent;

/// Short, however large the value is.
std::string describe(const Json& value) {
  if (value.is_array()) return fmt::format("a list of {}", value.size());
  if (value.is_object()) return "an object";
  const std::string spelled = dump_json(value);
  return spelled.size() > 60 ? "a long string" : spelled;
}

}  // namespace

Field::Field(const Json& body) : value_{&body} {
  if (!body.is_object()) throw Error{Kind::bad_input, "the body must be a JSON object, not {}", describe(body)};
}

Field::operator bool() const { return !value_->is_null(); }

Field Field::operator[](std::string_view key) const {
  if (*this && !value_->is_object()) throw must_be("an object");
  const auto found = value_->find(key);
  return {found == value_->end() ? absent : *found, member_name(key)};
}

std::vector<std::pair<std::string, Field>> Field::members(std::size_t most) const {
  if (!*this) return {};
  if (!value_->is_object()) throw must_be("an object");
  if (value_->size() > most) throw Error{Kind::bad_input, "'{}' may have at most {} entries", name_, most};
  std::vector<std::pair<std::string, Field>> all;
  for (const auto& [key, value] : value_->get_ref<const Json::object_t&>()) {
    all.emplace_back(key, Field{value, member_name(key.substr(0, 60))});
  }
  return all;
}

std::vector<Field> Field::items(std::size_t most) const {
  if (!value_->is_array()) throw must_be("a list");
  if (value_->size() > most) throw must_be(fmt::format("a list of at most {}", most));
  std::vector<Field> all;
  for (const Json& item : *value_) all.push_back({item, fmt::format("{}[{}]", name_, all.size())});
  return all;
}

std::string Field::text() const {
  if (!value_->is_string()) throw must_be("a string");
  return value_->get<std::string>();
}

bool Field::flag(bool otherwise) const {
  if (!*this) return otherwise;
  if (!value_->is_boolean()) throw must_be("true or false");
  return value_->get<bool>();
}

double Field::number(double lowest, double highest, double otherwise) const {
  if (!*this) return otherwise;
  if (!value_->is_number() || value_->get<double>() < lowest || value_->get<double>() > highest) {
    throw must_be(fmt::format("a number from {} to {}", lowest, highest));
  }
  return value_->get<double>();
}

std::optional<std::int64_t> Field::integer(std::int64_t lowest, std::int64_t highest) const {
  if (!*this) return std::nullopt;
  // Some clients have only floating-point numbers, so 16.0 counts.
  const double value = value_->is_number() ? value_->get<double>() : NAN;
  if (value != std::floor(value) || value < static_cast<double>(lowest) || value > static_cast<double>(highest)) {
    throw must_be(fmt::format("a whole number from {} to {}", lowest, highest));
  }
  return static_cast<std::int64_t>(value);
}

Error Field::must_be(std::string_view expected) const {
  if (value_ == &absent) return Error{Kind::bad_input, "'{}' is missing; it must be {}", name_, expected};
  return Error{Kind::bad_input, "'{}' must be {}, not {}", name_, expected, describe(*value_)};
}

std::string Field::member_name(std::string_view key) const {
  return name_.empty() ? std::string{key} : fmt::format("{}.{}", name_, key);
}

}  // namespace slipway
