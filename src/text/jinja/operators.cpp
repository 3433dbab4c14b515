#include "text/jinja/operators.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "text/jinja/builtins.h"
#include "text/jinja/printing.h"
#include "text/jinja/strings.h"

namespace slipway::jinja {
namespace {

bool is_list_or_tuple(const Value& value) { return value.is(Type::list) || value.is(Type::tuple); }

[[noreturn]] void reject_operands(std::string_view symbol, const Value& left, const Value& right) {
  if (left.is(Type::undefined)) left.reject("an operand");
  if (right.is(Type::undefined)) right.reject("an operand");
  fail("cannot apply '{}' to {} and {}", symbol, left.type_name(), right.type_name());
}

std::int64_t calculate_whole(std::string_view symbol, std::int64_t left, std::int64_t right) {
  std::int64_t result = 1;
  bool overflow = false;
  if (symbol == "+") {
    overflow = __builtin_add_overflow(left, right, &result);
  } else if (symbol == "-") {
    overflow = __builtin_sub_overflow(left, right, &result);
  } else if (symbol == "*") {
    overflow = __builtin_mul_overflow(left, right, &result);
  } else if (symbol == "**") {
    spend(right);
    for (; right > 0 && !overflow; --right) overflow = __builtin_mul_overflow(result, left, &result);
  } else if (right == -1) {  // The one divisor for which C++'s division can trap.
    return symbol == "%" ? 0 : calculate_whole("-", 0, left);
  } else {
    const bool rounded_up = left % right != 0 && (left < 0) != (right < 0);
    result = symbol == "%" ? left % right + (rounded_up ? right : 0) : left / right - (rounded_up ? 1 : 0);
  }
  if (overflow) fail("integers of more than 64 bits are not supported");
  return result;
}

Value calculate_numbers(std::string_view symbol, const Value& left, const Value& right) {
  const double a = left.real();
  const double b = right.real();
  if (b == 0 && (symbol.starts_with('/') || symbol == "%")) fail("division by zero");
  if (left.is_whole() && right.is_whole() && symbol != "/" && (symbol != "**" || b >= 0)) {
    return calculate_whole(symbol, left.integer(), right.integer());
  }
  if (symbol == "+") return Value{a + b};
  if (symbol == "-") return Value{a - b};
  if (symbol == "*") return Value{a * b};
  if (symbol == "/") return Value{a / b};
  if (symbol == "**") return Value{std::pow(a, b)};
  double remainder = std::fmod(a, b);
  if (remainder != 0 && (remainder < 0) != (b < 0)) remainder += b;
  return Value{symbol == "%" ? remainder : std::round((a - remainder) / b)};
}

/// Adding a plain string to markup escapes the plain one, even though nothing else here escapes.
Value add_texts(const Value& left, const Value& right) {
  const Type type = left.is(Type::markup) ? Type::markup : right.type();
  Text sum = left.is(type) ? left.text() : escape_html(left.text());
  sum.append(right.is(type) ? right.text() : escape_html(right.text()));
  return {std::move(sum), type};
}

Value repeat(const Value& subject, std::int64_t times) {
  Text text;
  List items;
  for (; times > 0 && subject.truthy(); --times) {
    if (subject.is_text()) {
      text.append(subject.text());
    } else {
      items.insert(items.end(), subject.items().begin(), subject.items().end());
    }
  }
  return subject.is_text() ? Value{std::move(text), subject.type()} : Value{std::move(items), subject.type()};
}

std::partial_ordering order(const Value& left, const Value& right) {
  spend();
  if (left.is_whole() && right.is_whole()) return left.integer() <=> right.integer();
  if (left.is_number() && right.is_number()) return left.real() <=> right.real();
  if (left.is_text() && right.is_text()) {
    spend_on_bytes(std::min(left.text().size(), right.text().size()));
    return left.bytes() <=> right.bytes();
  }
  if (!is_list_or_tuple(left) || left.type() != right.type()) reject_operands("<", left, right);
  const auto [a, b] = std::ranges::mismatch(left.items(), right.items(), equal);
  return a == left.items().end() || b == right.items().end() ? left.length() <=> right.length() : order(*a, *b);
}

bool contains(const Value& container, const Value& item) {
  if (container.is_text()) return find_bytes(container.bytes(), item.bytes()) != std::string_view::npos;
  if (container.is(Type::dict)) return find_member(container.members(), item) != nullptr;
  return std::ranges::any_of(container.iterate(), [&](const Value& other) { return equal(item, other); });
}

std::optional<Value> find_element(const Value& subject, const Value& key) {
  if (subject.is(Type::undefined)) subject.reject("something to look into");
  if (subject.is(Type::dict) || subject.is(Type::name_space)) {
    const Value* member = find_member(subject.is(Type::dict) ? subject.members() : subject.namespace_members(), key);
    return member != nullptr ? std::optional{*member} : std::nullopt;
  }
  if (!key.is_whole() || !(subject.has_items() || subject.is_text())) return std::nullopt;
  const auto length = static_cast<std::int64_t>(subject.length());
  if (key.integer() < -length || key.integer() >= length) return std::nullopt;
  const std::int64_t index = key.integer() + (key.integer() < 0 ? length : 0);
  return subject.is_text() ? get_slice(subject, index, index + 1, nullptr) : subject.items()[index];
}

/// The offset of the character that comes `count` after the one at `offset`.
std::size_t advance(std::string_view bytes, std::size_t offset, std::int64_t count) {
  const std::size_t start = offset;
  for (; count > 0 && offset < bytes.size(); --count) {
    ++offset;
    while (offset < bytes.size() && (static_cast<unsigned char>(bytes[offset]) & 0xC0) == 0x80) ++offset;
  }
  spend((offset - start) / 16);
  return offset;
}

}  // namespace

Value calculate(std::string_view symbol, const Value& left, const Value& right) {
  if (symbol == "~") return add_texts(to_text(left), to_text(right));
  if (left.is_number() && right.is_number()) return calculate_numbers(symbol, left, right);
  if (symbol == "+" && left.is_text() && right.is_text()) return add_texts(left, right);
  if (symbol == "+" && is_list_or_tuple(left) && left.type() == right.type()) {
    List items = left.items();
    items.insert(items.end(), right.items().begin(), right.items().end());
    return {std::move(items), left.type()};
  }
  if (symbol == "*" && (left.is_text() || is_list_or_tuple(left)) && right.is_whole())
    return repeat(left, right.integer());
  if (symbol == "*" && (right.is_text() || is_list_or_tuple(right)) && left.is_whole())
    return repeat(right, left.integer());
  if (symbol == "%" && left.is_text()) {
    return format_percent(left.text(), right.is(Type::tuple) ? right.items() : List(1, right));
  }
  reject_operands(symbol, left, right);
}

bool compare(std::string_view symbol, const Value& left, const Value& right) {
  if (symbol == "==" || symbol == "!=") return equal(left, right) == (symbol == "==");
  if (symbol == "in" || symbol == "not in") return contains(right, left) == (symbol == "in");
  const std::partial_ordering ordering = order(left, right);
  if (ordering == 0) return symbol.ends_with('=');
  return symbol.starts_with('<') ? ordering < 0 : ordering > 0;
}

List sorted(const List& items, const List& keys, bool descending) {
  // A tree stays within bounds even when NaN makes the order inconsistent, which std::stable_sort need not.
  const auto before = [&](const Value& a, const Value& b) { return descending ? order(b, a) < 0 : order(a, b) < 0; };
  std::multimap<Value, std::size_t, decltype(before), Metered<std::pair<const Value, std::size_t>>> tree{before};
  for (std::size_t i = 0; i < keys.size(); ++i) tree.emplace(keys[i], i);
  List result;
  for (const auto& [key, index] : tree) result.push_back(items[index]);
  return result;
}

List member_pairs(const Value& dict) {
  List pairs;
  for (const auto& [key, value] : dict.members()) pairs.emplace_back(List{key, value}, Type::tuple);
  return pairs;
}

Value get_attribute(const Value& subject, const Value& name) {
  if (std::optional<Value> attribute = find_attribute(subject, name.bytes())) return *attribute;
  return find_element(subject, name).value_or(Value::undefined(name));
}

Value get_item(const Value& subject, const Value& key) {
  if (std::optional<Value> element = find_element(subject, key)) return *element;
  return key.is_text() ? get_attribute(subject, key) : Value{};
}

Value get_slice(const Value& subject, const Value& start, const Value& stop, const Value& step) {
  if (!subject.is_text() && !subject.has_items()) subject.reject("a string or a list to slice");
  const auto length = static_cast<std::int64_t>(subject.length());
  const std::int64_t stride = step.is(Type::none) ? 1 : std::clamp(step.integer(), -length - 1, length + 1);
  if (stride == 0) fail("a slice's step is zero");
  const std::int64_t lowest = stride < 0 ? -1 : 0;
  const auto bound = [&](const Value& given, bool is_start) {
    if (given.is(Type::none)) return is_start == (stride > 0) ? lowest : lowest + length;
    return std::clamp(given.integer() + (given.integer() < 0 ? length : 0), lowest, lowest + length);
  };
  const std::int64_t first = bound(start, true);
  const std::int64_t last = bound(stop, false);
  if (subject.is_text() && stride == 1) {
    const std::size_t begin = advance(subject.bytes(), 0, first);
    return {subject.text().slice(begin, advance(subject.bytes(), begin, last - first)), subject.type()};
  }
  const Value all = subject.is_text() ? subject.iterate() : subject;
  List chosen;
  for (std::int64_t i = first; stride > 0 ? i < last : i > last; i += stride) {
    if (std::cmp_less(i, all.length())) chosen.push_back(all.items()[i]);
  }
  return subject.is_text() ? Value{join(chosen, {})} : Value{std::move(chosen), subject.type()};
}

}  // namespace slipway::jinja
