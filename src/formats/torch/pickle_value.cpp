#include "base/error.h"
#include "base/quoting.h"
#include "formats/torch/pickle.h"

namespace slipway {
namespace {

void require_type(const PickleValue& value, PickleValue::Type type, std::string_view what, std::string_view wanted) {
  if (!value.is(type)) throw Error{Kind::bad_input, "{} must be {}, but is {}", what, wanted, value.description()};
}

}  // namespace

std::string_view PickleValue::called() const {
  return callable != nullptr && callable->is(Type::global) ? callable->text : "";
}

const PickleValue& PickleValue::operator[](std::string_view key) const {
  static const PickleValue none;
  if (!is(Type::dict)) return none;
  // The last of two equal keys wins, as in Python.
  for (std::size_t end = items.size(); end > 0; end -= 2) {
    if (items[end - 2]->is_text(key)) return *items[end - 1];
  }
  return none;
}

std::uint64_t PickleValue::as_count(std::string_view what) const {
  require_type(*this, Type::integer, what, "a whole number");
  if (number < 0) throw Error{Kind::bad_input, "{} must not be negative, but is {}", what, number};
  return number;
}

std::vector<std::size_t> PickleValue::as_counts(std::string_view what) const {
  constexpr std::size_t max_dimensions = 64;
  if (as_sequence(what).size() > max_dimensions) {
    throw Error{Kind::bad_input, "{} has {} dimensions, and the limit is {}", what, items.size(), max_dimensions};
  }
  std::vector<std::size_t> counts;
  counts.reserve(items.size());
  for (const PickleValue* item : items) counts.push_back(item->as_count(what));
  return counts;
}

std::string_view PickleValue::as_text(std::string_view what) const {
  require_type(*this, Type::text, what, "a string");
  return text;
}

const std::vector<const PickleValue*>& PickleValue::as_sequence(std::string_view what) const {
  require_type(*this, Type::sequence, what, "a list");
  return items;
}

std::vector<std::pair<std::string_view, const PickleValue*>> PickleValue::as_entries(std::string_view what) const {
  require_type(*this, Type::dict, what, "a dict");
  const std::string key = fmt::format("each key of {}", what);
  std::vector<std::pair<std::string_view, const PickleValue*>> entries;
  for (std::size_t i = 0; i < items.size(); i += 2) entries.emplace_back(items[i]->as_text(key), items[i + 1]);
  return entries;
}

std::string PickleValue::description() const {
  switch (type) {
    case Type::none:
      return "missing or None";
    case Type::integer:
      return "a number";
    case Type::big_integer:
      return "a number beyond 64 bits";
    case Type::text:
      return "a string";
    case Type::opaque:
      return "a float, bytes or a long string";
    case Type::sequence:
      return "a list";
    case Type::dict:
      return "a dict";
    case Type::global:
      return one_line(text);
    case Type::persistent:
      return "a bare storage";
    case Type::call:
      break;
  }
  return called().empty() ? "an object" : fmt::format("an object of {}", one_line(called()));
}

}  // namespace slipway
