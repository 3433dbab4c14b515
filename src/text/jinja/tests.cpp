#include "text/jinja/builtins.h"
#include "text/jinja/operators.h"
#include "text/jinja/printing.h"
#include "text/jinja/strings.h"

namespace slipway::jinja {
namespace {

struct Property {
  std::string_view name;
  bool (*holds)(const Value&);
};

/// An undefined value has a length and can be iterated over, so Jinja counts it as a sequence.
bool is_sequence(const Value& value) {
  return value.is_text() || value.has_items() || value.is(Type::dict) || value.is(Type::undefined);
}

bool leaves_remainder(const Value& value, const Value& divisor, int remainder) {
  return equal(calculate("%", value, divisor), remainder);
}

bool is_only(const Value& value, Case wanted, Case other) {
  const Text text = to_text(value);
  return change_case(text, wanted).bytes() == text.bytes() && change_case(text, other).bytes() != text.bytes();
}

constexpr Property properties[] = {
    {"defined", [](const Value& value) { return !value.is(Type::undefined); }},
    {"undefined", [](const Value& value) { return value.is(Type::undefined); }},
    {"none", [](const Value& value) { return value.is(Type::none); }},
    {"string", [](const Value& value) { return value.is_text(); }},
    {"mapping", [](const Value& value) { return value.is(Type::dict); }},
    {"sequence", is_sequence},
    {"iterable", [](const Value& value) { return is_sequence(value) || value.is(Type::generator); }},
    {"boolean", [](const Value& value) { return value.is(Type::boolean); }},
    {"true", [](const Value& value) { return value.same_as(true); }},
    {"false", [](const Value& value) { return value.same_as(false); }},
    {"number", [](const Value& value) { return value.is_number(); }},
    {"integer", [](const Value& value) { return value.is(Type::integer); }},
    {"float", [](const Value& value) { return value.is(Type::real); }},
    {"callable", [](const Value& value) { return value.is(Type::function) || value.is(Type::undefined); }},
    {"escaped", [](const Value& value) { return value.is(Type::markup); }},
    {"odd", [](const Value& value) { return leaves_remainder(value, 2, 1); }},
    {"even", [](const Value& value) { return leaves_remainder(value, 2, 0); }},
    {"lower", [](const Value& value) { return is_only(value, Case::lower, Case::upper); }},
    {"upper", [](const Value& value) { return is_only(value, Case::upper, Case::lower); }},
};

constexpr std::pair<std::string_view, std::string_view> comparisons[] = {
    {"eq", "=="}, {"equalto", "=="},    {"ne", "!="}, {"lt", "<"},  {"lessthan", "<"},
    {"le", "<="}, {"greaterthan", ">"}, {"gt", ">"},  {"ge", ">="}, {"in", "in"},
};

}  // namespace

bool apply_test(std::string_view name, const Value& subject, const Arguments& arguments) {
  for (const Property& property : properties) {
    if (property.name != name) continue;
    arguments.expect_none();
    return property.holds(subject);
  }
  for (const auto& [word, symbol] : comparisons) {
    if (name == word || name == symbol) return compare(symbol, subject, arguments.only("other"));
  }
  if (name == "sameas") return subject.same_as(arguments.only("other"));
  if (name == "divisibleby") return leaves_remainder(subject, arguments.only("num"), 0);
  fail("the test '{:.80}' is not supported", name);
}

}  // namespace slipway::jinja
