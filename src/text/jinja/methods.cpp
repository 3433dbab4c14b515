#include <algorithm>

#include "text/jinja/builtins.h"
#include "text/jinja/operators.h"
#include "text/jinja/printing.h"
#include "text/jinja/strings.h"

namespace slipway::jinja {
namespace {

template <Ends Which>
Value strip_method(const Value& self, const Arguments& arguments) {
  return {strip(self.text(), arguments.bind({{"chars", nullptr}})[0], Which), self.type()};
}

template <Case Wanted>
Value case_method(const Value& self, const Arguments& arguments) {
  arguments.expect_none();
  return {change_case(self.text(), Wanted), self.type()};
}

template <auto Split>
Value split_method(const Value& self, const Arguments& arguments) {
  const auto [separator, limit] = arguments.bind({{"sep", nullptr}, {"maxsplit", -1}});
  return Split(self.text(), separator, limit.integer());
}

template <Ends Which>
bool has_affix(const Value& self, const Value& affix) {
  spend_on_bytes(affix.text().size());
  return Which == Ends::left ? self.bytes().starts_with(affix.bytes()) : self.bytes().ends_with(affix.bytes());
}

template <Ends Which>
Value affix_method(const Value& self, const Arguments& arguments) {
  const Value affixes = arguments.only("affix");
  if (!affixes.is(Type::tuple)) return has_affix<Which>(self, affixes);
  return std::ranges::any_of(affixes.items(), [&](const Value& affix) { return has_affix<Which>(self, affix); });
}

template <Ends Which>
Value remove_affix(const Value& self, const Arguments& arguments) {
  const Value affix = arguments.only("affix");
  const std::size_t removed = has_affix<Which>(self, affix) ? affix.text().size() : 0;
  const std::size_t begin = Which == Ends::left ? removed : 0;
  return self.text().slice(begin, begin + self.text().size() - removed);
}

template <Ends From>
Value find_method(const Value& self, const Arguments& arguments) {
  const auto [needle, start, stop] = arguments.bind({{"sub"}, {"start", 0}, {"end", nullptr}});
  const Value searched = get_slice(self, start, stop, nullptr);
  const std::size_t skipped = get_slice(self, nullptr, start, nullptr).length();
  if (start.real() > static_cast<double>(self.length())) return -1;
  if (needle.text().empty()) return skipped + (From == Ends::left ? 0 : searched.length());
  const List parts = (From == Ends::left ? split : split_from_right)(searched.text(), needle, 1);
  return parts.size() == 1 ? Value{-1} : Value{skipped + parts[0].length()};
}

Value replace_method(const Value& self, const Arguments& arguments) {
  const auto [old_text, new_text, limit] = arguments.bind({{"old"}, {"new"}, {"count", -1}});
  return replace(self.text(), old_text.bytes(), new_text.text(), limit.integer());
}

Value count_method(const Value& self, const Arguments& arguments) {
  const Value wanted = arguments.only("value");
  if (!self.is_text())
    return std::ranges::count_if(self.items(), [&](const Value& item) { return equal(item, wanted); });
  return wanted.text().empty() ? self.length() + 1 : split(self.text(), wanted, -1).size() - 1;
}

Value index_method(const Value& self, const Arguments& arguments) {
  if (self.is_text()) {
    Value index = find_method<Ends::left>(self, arguments);
    if (index.integer() >= 0) return index;
  } else {
    const Value wanted = arguments.only("value");
    const auto found = std::ranges::find_if(self.items(), [&](const Value& item) { return equal(item, wanted); });
    if (found != self.items().end()) return found - self.items().begin();
  }
  fail("index() does not find its argument");
}

Value copy_method(const Value& self, const Arguments& arguments) {
  arguments.expect_none();
  return self;
}

Value get_method(const Value& self, const Arguments& arguments) {
  const auto [key, fallback] = arguments.bind({{"key"}, {"default", nullptr}});
  const Value* member = find_member(self.members(), key);
  return member != nullptr ? *member : fallback;
}

enum class Part { keys, values, items };

template <Part Wanted>
Value view_method(const Value& self, const Arguments& arguments) {
  arguments.expect_none();
  List items = member_pairs(self);
  if (Wanted != Part::items) {
    for (Value& item : items) item = Value{item.items()[Wanted == Part::keys ? 0 : 1]};
  }
  return {std::move(items), Type::view};
}

Value cycle_method(const Value& self, const Arguments& arguments) {
  if (arguments.positional.empty()) fail("loop.cycle needs something to cycle through");
  return arguments.positional[self.loop().index % arguments.positional.size()];
}

constexpr Builtin<Value> string_methods[] = {
    {"strip", strip_method<Ends::both>},
    {"lstrip", strip_method<Ends::left>},
    {"rstrip", strip_method<Ends::right>},
    {"split", split_method<split>},
    {"rsplit", split_method<split_from_right>},
    {"startswith", affix_method<Ends::left>},
    {"endswith", affix_method<Ends::right>},
    {"removeprefix", remove_affix<Ends::left>},
    {"removesuffix", remove_affix<Ends::right>},
    {"lower", case_method<Case::lower>},
    {"upper", case_method<Case::upper>},
    {"capitalize", case_method<Case::capitalized>},
    {"title", case_method<Case::python_title>},
    {"find", find_method<Ends::left>},
    {"rfind", find_method<Ends::right>},
    {"index", index_method},
    {"count", count_method},
    {"replace", replace_method},
    {"splitlines",
     [](const Value& self, const Arguments& arguments) -> Value {
       return split_lines(self.text(), arguments.bind({{"keepends", false}})[0].truthy());
     }},
    {"join",
     [](const Value& self, const Arguments& arguments) -> Value {
       return join(arguments.only("iterable").iterate(), self.text());
     }},
    {"format",
     [](const Value& self, const Arguments& arguments) -> Value { return format_braces(self.text(), arguments); }},
};

constexpr Builtin<Value> list_methods[] = {{"index", index_method}, {"count", count_method}, {"copy", copy_method}};

constexpr Builtin<Value> dict_methods[] = {
    {"get", get_method},
    {"items", view_method<Part::items>},
    {"keys", view_method<Part::keys>},
    {"values", view_method<Part::values>},
    {"copy", copy_method},
};

constexpr Builtin<Value> loop_methods[] = {{"cycle", cycle_method}};

const Builtin<Value>* find_method_of(const Value& subject, std::string_view name) {
  if (subject.is_text()) return find_builtin(string_methods, name);
  if (subject.has_items()) return find_builtin(list_methods, name);
  if (subject.is(Type::dict)) return find_builtin(dict_methods, name);
  return subject.is(Type::loop) ? find_builtin(loop_methods, name) : nullptr;
}

std::optional<Value> loop_field(const Loop& loop, std::string_view name) {
  const List& items = loop.items.items();
  if (name == "index0") return loop.index;
  if (name == "index") return loop.index + 1;
  if (name == "first") return loop.index == 0;
  if (name == "last") return loop.index + 1 == items.size();
  if (name == "length") return items.size();
  if (name == "revindex") return items.size() - loop.index;
  if (name == "revindex0") return items.size() - loop.index - 1;
  if (name == "depth" || name == "depth0") return name == "depth" ? 1 : 0;
  if (name == "previtem" && loop.index > 0) return items[loop.index - 1];
  if (name == "nextitem" && loop.index + 1 < items.size()) return items[loop.index + 1];
  return std::nullopt;
}

}  // namespace

std::optional<Value> find_attribute(const Value& subject, std::string_view name) {
  if (const Builtin<Value>* method = find_method_of(subject, name)) {
    return Value{[subject, method](const Arguments& arguments) { return method->call(subject, arguments); }, subject};
  }
  return subject.is(Type::loop) ? loop_field(subject.loop(), name) : std::nullopt;
}

}  // namespace slipway::jinja
