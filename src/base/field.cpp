#include "base/field.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"

namespace slipway {
namespace {

constexpr std::size_t max_shown_bytes = 60;

std::string step_to(std::string_view key) {
  const std::string quoted = json_quoted(key.substr(0, max_shown_bytes));
  return '.' + quoted.substr(1, quoted.size() - 2);
}

/// The way from `node` down to `target`. Only an error pays for the search.
std::optional<std::string> find_path(const Json& node, const Json* target) {
  if (&node == target) return "";
  if (!node.is_structured()) return std::nullopt;
  std::size_t index = 0;
  for (auto child = node.begin(); child != node.end(); ++child, ++index) {
    if (const auto rest = find_path(*child, target)) {
      return (node.is_array() ? fmt::format("[{}]", index) : step_to(child.key())) + *rest;
    }
  }
  return std::nullopt;
}

/// Short, however large the value is.
std::string describe(const Json& value) {
  if (value.is_array()) return fmt::format("a list of {}", value.size());
  if (value.is_object()) return "an object";
  const std::string spelled = dump_json(value);
  return spelled.size() > max_shown_bytes ? "a long string" : spelled;
}

std::optional<std::int64_t> whole_number(const Json& value) {
  if (value.is_number_float()) {
    const double number = value.get<double>();
    if (number != std::floor(number) || std::abs(number) > 0x1p53) return std::nullopt;
  } else if (!value.is_number() || (value.is_number_unsigned() && value.get<std::uint64_t>() > INT64_MAX)) {
    return std::nullopt;
  }
  return value.get<std::int64_t>();
}

}  // namespace

struct Field::Document {
  std::string origin;
  std::shared_ptr<const Json> root;
};

Field::Field(std::string origin, std::shared_ptr<const Json> root)
    : document_{std::make_shared<Document>(std::move(origin), std::move(root))}, nearest_{document_->root.get()} {
  if (is_given() && !is_object()) must_be("a JSON object");
}

Field Field::parse(std::string origin, std::string_view text) {
  auto root = std::make_shared<const Json>(parse_json(text, origin));
  return {std::move(origin), std::move(root)};
}

Field::operator bool() const { return !json().is_null(); }
bool Field::is_text() const { return json().is_string(); }
bool Field::is_list() const { return json().is_array(); }
bool Field::is_object() const { return json().is_object(); }
bool Field::is_zero() const { return whole_number(json()) == 0; }

const Json& Field::json() const {
  static const Json null;
  return is_given() ? *nearest_ : null;
}

Field Field::operator[](std::string_view key) const {
  if (*this && !is_object()) must_be("an object");
  if (const auto member = json().find(key); member != json().end()) return child(*member);
  Field absent = *this;
  absent.missing_.append(".").append(key);
  return absent;
}

std::vector<Field> Field::items(std::size_t most) const {
  std::vector<Field> items;
  if (!*this) return items;
  if (!is_list()) must_be("a list");
  if (json().size() > most) must_be(fmt::format("a list of at most {}", most));
  items.reserve(json().size());
  for (const Json& item : json()) items.push_back(child(item));
  return items;
}

std::vector<Field> Field::members(std::size_t most) const {
  std::vector<Field> members;
  if (!*this) return members;
  if (!is_object()) must_be("an object");
  if (json().size() > most) fail(fmt::format("may have at most {} entries", most));
  members.reserve(json().size());
  for (const auto& [key, value] : json().get_ref<const Json::object_t&>()) members.push_back(child(value, key));
  return members;
}

const std::string& Field::text() const {
  if (!is_text()) must_be("a string");
  return json().get_ref<const std::string&>();
}

bool Field::flag(bool if_absent) const {
  if (!*this) return if_absent;
  if (!json().is_boolean()) must_be("true or false");
  return json().get<bool>();
}

double Field::number(double lowest, double highest, double if_absent) const {
  if (!*this) return if_absent;
  const double value = json().is_number() ? json().get<double>() : NAN;
  if (value >= lowest && value <= highest) return value;
  must_be(fmt::format("a number from {} to {}", lowest, highest));
}

std::int64_t Field::integer(std::int64_t lowest, std::int64_t highest) const {
  const std::optional<std::int64_t> value = whole_number(json());
  if (value && *value >= lowest && *value <= highest) return *value;
  if (lowest == INT64_MIN && highest == INT64_MAX) must_be("a whole number");
  must_be(fmt::format("a whole number from {} to {}", lowest, highest));
}

std::optional<std::int64_t> Field::optional_integer(std::int64_t lowest, std::int64_t highest) const {
  return *this ? std::optional{integer(lowest, highest)} : std::nullopt;
}

std::int32_t Field::id(std::size_t count) const {
  return static_cast<std::int32_t>(integer(0, static_cast<std::int64_t>(std::min<std::size_t>(count, INT32_MAX)) - 1));
}

std::size_t Field::position_in(std::span<const std::string_view> names) const {
  const auto name = std::ranges::find(names, text());
  if (name == names.end()) refuse(format_list(std::vector<std::string>(names.begin(), names.end())));
  return name - names.begin();
}

void Field::fail(std::string_view complaint) const {
  const std::string path = (nearest_ != nullptr ? find_path(*document_->root, nearest_).value_or("") : "") + missing_;
  const Error error{Kind::bad_input, "{} {}", path.empty() ? "the content" : fmt::format("'{}'", path.substr(1)),
                    complaint};
  throw document_->origin.empty() ? Error{error} : error.within(document_->origin);
}

void Field::must_be(std::string_view expected) const {
  if (!is_given()) fail(fmt::format("is missing; it must be {}", expected));
  fail(fmt::format("must be {}, not {}", expected, describe(json())));
}

void Field::refuse(std::string_view supported) const {
  fail(fmt::format("is {}, which is not supported; Slipway has {}", json_quoted(text()), supported));
}

Field Field::child(const Json& value, std::string_view key) const {
  Field child = *this;
  child.nearest_ = &value;
  child.key_ = key;
  return child;
}

std::string json_quoted(std::string_view text) { return dump_json(Json(text)); }

}  // namespace slipway
