#include "text/tokenizer/field.h"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "base/error.h"

namespace slipway::tokenizer {
namespace {

/// Extends `path` from `node` down to `target`. Only an error pays for the search.
bool find_path(const Json& node, const Json* target, std::string& path) {
  if (&node == target) return true;
  if (!node.is_structured()) return false;
  const std::size_t length = path.size();
  std::size_t index = 0;
  for (auto child = node.begin(); child != node.end(); ++child, ++index) {
    if (node.is_array()) {
      path += fmt::format("[{}]", index);
    } else {
      const std::string key = json_quoted(child.key());
      path += '.' + key.substr(1, key.size() - 2);
    }
    if (find_path(*child, target, path)) return true;
    path.resize(length);
  }
  return false;
}

}  // namespace

struct Field::Document {
  std::string origin;
  std::shared_ptr<const Json> root;
};

Field::Field(std::string origin, std::shared_ptr<const Json> root)
    : document_{std::make_shared<Document>(std::move(origin), std::move(root))},
      value_{document_->root.get()},
      anchor_{value_} {
  if (is_given()) expect(is_object(), "an object");
}

Field Field::parse(std::string origin, std::string_view text) {
  auto root = std::make_shared<const Json>(parse_json(text, origin));
  return {std::move(origin), std::move(root)};
}

Field Field::open(const SideFiles& files, std::string_view name) {
  const auto file = files.find(name);
  if (file == files.end()) return {std::string{name}, nullptr};
  return parse(file->second->name(), read_all(*file->second));
}

Field::operator bool() const { return is_given() && !value_->is_null(); }
bool Field::is_text() const { return is_given() && value_->is_string(); }
bool Field::is_list() const { return is_given() && value_->is_array(); }
bool Field::is_object() const { return is_given() && value_->is_object(); }
bool Field::is_zero() const { return is_given() && value_->is_number() && value_->get<double>() == 0; }

Field Field::operator[](std::string_view key) const {
  if (!*this) return child(nullptr, key);
  expect(is_object(), "an object");
  const auto member = value_->find(key);
  return child(member == value_->end() ? nullptr : &*member, key);
}

std::vector<Field> Field::items() const {
  std::vector<Field> items;
  if (!*this) return items;
  expect(is_list(), "a list");
  items.reserve(value_->size());
  for (const Json& item : *value_) items.push_back(child(&item, {}));
  return items;
}

std::vector<Field> Field::members() const {
  std::vector<Field> members;
  if (!*this) return members;
  expect(is_object(), "an object");
  members.reserve(value_->size());
  for (const auto& [key, value] : value_->get_ref<const Json::object_t&>()) members.push_back(child(&value, key));
  return members;
}

const std::string& Field::text() const {
  expect(is_text(), "a string");
  return value_->get_ref<const std::string&>();
}

std::int64_t Field::integer() const {
  expect(is_given() && value_->is_number_integer(), "a whole number");
  return value_->get<std::int64_t>();
}

bool Field::flag(bool if_absent) const {
  if (!*this) return if_absent;
  expect(value_->is_boolean(), "true or false");
  return value_->get<bool>();
}

Token Field::token(std::size_t count) const {
  if (static_cast<std::size_t>(integer()) >= count) fail(fmt::format("must be an id from 0 to {}", count - 1));
  return static_cast<Token>(integer());
}

std::size_t Field::position_in(std::span<const std::string_view> names) const {
  const auto name = std::ranges::find(names, text());
  if (name == names.end()) refuse(format_list(std::vector<std::string>(names.begin(), names.end())));
  return name - names.begin();
}

void Field::refuse(std::string_view supported) const {
  fail(fmt::format("is {}, which is not supported; Slipway has {}", json_quoted(text()), supported));
}

void Field::fail(std::string_view complaint) const {
  std::string path;
  if (anchor_ != nullptr) find_path(*document_->root, anchor_, path);
  if (!is_given()) path += fmt::format(".{}", key_);
  throw Error{Kind::bad_input, "{}: {} {}", document_->origin, path.empty() ? "the content" : path.substr(1),
              complaint};
}

Field Field::child(const Json* value, std::string_view key) const {
  Field child = *this;
  child.value_ = value;
  child.key_ = key;
  if (value != nullptr) child.anchor_ = value;
  return child;
}

void Field::expect(bool condition, std::string_view what) const {
  if (!condition) fail(fmt::format("must be {}, but is {}", what, is_given() ? value_->type_name() : "missing"));
}

std::string json_quoted(std::string_view text) { return dump_json(Json(text)); }

}  // namespace slipway::tokenizer
