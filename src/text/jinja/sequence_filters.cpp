#include <algorithm>

#include "base/strings.h"
#include "text/jinja/builtins.h"
#include "text/jinja/operators.h"
#include "text/jinja/printing.h"
#include "text/jinja/strings.h"

namespace slipway::jinja {
namespace {

/// What an `attribute` argument such as "function.name" or "0" names in the item, or the item itself for none.
Value follow(Value item, const Value& path) {
  if (path.is(Type::none)) return item;
  if (!path.is_text()) return get_item(item, path);
  for (const Value& step : split(path.text(), ".", -1)) {
    item = get_item(item, is_digits(step.bytes()) ? apply_filter("int", step, {}) : step);
  }
  return item;
}

List keys_of(List items, const Value& path, const Value& case_sensitive) {
  for (Value& item : items) {
    item = follow(item, path);
    if (item.is_text() && !case_sensitive.truthy()) item = change_case(item.text(), Case::lower);
  }
  return items;
}

/// `map` and `select` take none and other false values as empty.
List items_if_any(const Value& subject) { return subject.truthy() ? subject.iterate() : List{}; }

Value list_filter(const Value& subject, const Arguments& arguments) {
  arguments.expect_none();
  return subject.iterate();
}

Value items_filter(const Value& subject, const Arguments& arguments) {
  arguments.expect_none();
  return {subject.is(Type::undefined) ? List{} : member_pairs(subject), Type::generator};
}

template <Ends Which>
Value end_filter(const Value& subject, const Arguments& arguments) {
  arguments.expect_none();
  const List items = subject.iterate(Which == Ends::left ? 1 : SIZE_MAX);
  return items.empty() ? Value{} : items.back();
}

Value reverse_filter(const Value& subject, const Arguments& arguments) {
  arguments.expect_none();
  if (subject.is_text()) return reversed(subject.text());
  List items = subject.iterate();
  std::ranges::reverse(items);
  return {std::move(items), subject.is(Type::generator) ? Type::list : Type::generator};
}

Value join_filter(const Value& subject, const Arguments& arguments) {
  const auto [separator, path] = arguments.bind({{"d", ""}, {"attribute", nullptr}});
  List items = subject.iterate();
  for (Value& item : items) item = to_text(follow(item, path));
  return join(items, to_text(separator));
}

Value map_filter(const Value& subject, const Arguments& arguments) {
  List items = items_if_any(subject);
  if (arguments.positional.empty()) {
    const auto [path, fallback] = arguments.bind({{"attribute"}, {"default", nullptr}});
    for (Value& item : items) {
      item = follow(item, path);
      if (item.is(Type::undefined) && !fallback.is(Type::none)) item = fallback;
    }
  } else {
    // map('map', 'map', ...) recurses once for each argument.
    if (arguments.positional.size() > max_depth) fail("map has more than {} arguments", max_depth);
    const Arguments rest = arguments.after(1);
    for (Value& item : items) item = apply_filter(arguments.positional[0].bytes(), item, rest);
  }
  return {std::move(items), Type::generator};
}

template <bool Keep, bool ByAttribute>
Value select_filter(const Value& subject, const Arguments& arguments) {
  if (ByAttribute && arguments.positional.empty()) fail("the attribute to select by is missing");
  const Arguments test = arguments.after(ByAttribute ? 1 : 0);
  const Arguments rest = test.after(1);
  List kept;
  for (const Value& item : items_if_any(subject)) {
    const Value tested = ByAttribute ? follow(item, arguments.positional[0]) : item;
    const bool holds = test.positional.empty() ? tested.truthy() : apply_test(test.positional[0].bytes(), tested, rest);
    if (holds == Keep) kept.push_back(item);
  }
  return {std::move(kept), Type::generator};
}

Value sort_filter(const Value& subject, const Arguments& arguments) {
  const auto [descending, case_sensitive, paths] =
      arguments.bind({{"reverse", false}, {"case_sensitive", false}, {"attribute", nullptr}});
  const List items = subject.iterate();
  const List each_path = paths.is_text() ? split(paths.text(), ",", -1) : List(1, paths);
  List keys;
  for (const Value& item : items) {
    List parts;
    for (const Value& path : each_path) parts.push_back(follow(item, path));
    keys.emplace_back(keys_of(std::move(parts), nullptr, case_sensitive));
  }
  return sorted(items, keys, descending.truthy());
}

Value dictsort_filter(const Value& subject, const Arguments& arguments) {
  const auto [case_sensitive, by, descending] =
      arguments.bind({{"case_sensitive", false}, {"by", "key"}, {"reverse", false}});
  if (by.bytes() != "key" && by.bytes() != "value") fail("dictsort sorts by 'key' or by 'value'");
  const List pairs = member_pairs(subject);
  return sorted(pairs, keys_of(pairs, by.bytes() == "key" ? 0 : 1, case_sensitive), descending.truthy());
}

Value unique_filter(const Value& subject, const Arguments& arguments) {
  const auto [case_sensitive, path] = arguments.bind({{"case_sensitive", false}, {"attribute", nullptr}});
  const List items = subject.iterate();
  const List keys = keys_of(items, path, case_sensitive);
  List kept;
  for (std::size_t i = 0; i < items.size(); ++i) {
    const auto same = [&](const Value& key) { return equal(key, keys[i]); };
    if (std::none_of(keys.begin(), keys.begin() + i, same)) kept.push_back(items[i]);
  }
  return {std::move(kept), Type::generator};
}

template <bool Largest>
Value extreme_filter(const Value& subject, const Arguments& arguments) {
  const auto [case_sensitive, path] = arguments.bind({{"case_sensitive", false}, {"attribute", nullptr}});
  const List items = subject.iterate();
  return items.empty() ? Value{} : sorted(items, keys_of(items, path, case_sensitive), Largest).front();
}

Value sum_filter(const Value& subject, const Arguments& arguments) {
  auto [path, total] = arguments.bind({{"attribute", nullptr}, {"start", 0}});
  for (const Value& item : subject.iterate()) total = calculate("+", total, follow(item, path));
  return total;
}

constexpr Builtin<Value> sequence_filters[] = {
    {"list", list_filter},
    {"items", items_filter},
    {"first", end_filter<Ends::left>},
    {"last", end_filter<Ends::right>},
    {"reverse", reverse_filter},
    {"join", join_filter},
    {"map", map_filter},
    {"select", select_filter<true, false>},
    {"reject", select_filter<false, false>},
    {"selectattr", select_filter<true, true>},
    {"rejectattr", select_filter<false, true>},
    {"sort", sort_filter},
    {"dictsort", dictsort_filter},
    {"unique", unique_filter},
    {"min", extreme_filter<false>},
    {"max", extreme_filter<true>},
    {"sum", sum_filter},
};

}  // namespace

const Builtin<Value>* find_sequence_filter(std::string_view name) { return find_builtin(sequence_filters, name); }

}  // namespace slipway::jinja
