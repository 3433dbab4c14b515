#include <charconv>
#include <cmath>
#include <cstdlib>

#include "text/jinja/builtins.h"
#include "text/jinja/operators.h"
#include "text/jinja/printing.h"
#include "text/jinja/strings.h"

namespace slipway::jinja {
namespace {

/// Markup stays markup.
Value as_string(const Value& value) { return value.is_text() ? value : to_text(value); }

/// An indent is given as itself or as a number of spaces.
Text indentation(const Value& width) { return width.is_text() ? width.text() : calculate("*", " ", width).text(); }

template <Value (*Convert)(const Value&)>
Value without_arguments(const Value& subject, const Arguments& arguments) {
  arguments.expect_none();
  return Convert(subject);
}

Value length(const Value& value) { return value.length(); }

Value safe(const Value& value) { return {to_text(value), Type::markup}; }

Value escape(const Value& value) {
  return value.is(Type::markup) ? value : Value{escape_html(to_text(value)), Type::markup};
}

Value absolute(const Value& value) { return calculate("*", value, value.real() < 0 ? -1 : 1); }

template <Case Wanted>
Value with_case(const Value& value) {
  return change_case(to_text(value), Wanted);
}

Value default_filter(const Value& subject, const Arguments& arguments) {
  const auto [fallback, if_false] = arguments.bind({{"default_value", ""}, {"boolean", false}});
  return subject.is(Type::undefined) || (if_false.truthy() && !subject.truthy()) ? fallback : subject;
}

Value trim_filter(const Value& subject, const Arguments& arguments) {
  const Value string = as_string(subject);
  return {strip(string.text(), arguments.bind({{"chars", nullptr}})[0], Ends::both), string.type()};
}

Value replace_filter(const Value& subject, const Arguments& arguments) {
  const auto [old_text, new_text, limit] = arguments.bind({{"old"}, {"new"}, {"count", nullptr}});
  return replace(to_text(subject), to_text(old_text).bytes(), to_text(new_text),
                 limit.is(Type::none) ? -1 : limit.integer());
}

Value indent_filter(const Value& subject, const Arguments& arguments) {
  const auto [width, first, blank] = arguments.bind({{"width", 4}, {"first", false}, {"blank", false}});
  const Text indent = indentation(width);
  Text ended = subject.text();
  ended.append("\n");
  const List lines = split_lines(ended, false);
  Text out;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    if (i > 0) out.append("\n");
    if (i == 0 ? first.truthy() : blank.truthy() || lines[i].truthy()) out.append(indent);
    out.append(lines[i].text());
  }
  return out;
}

Value tojson_filter(const Value& subject, const Arguments& arguments) {
  const auto [ensure_ascii, indent, separators, sort_keys] =
      arguments.bind({{"ensure_ascii", false}, {"indent", nullptr}, {"separators", nullptr}, {"sort_keys", false}});
  JsonStyle style{.ensure_ascii = ensure_ascii.truthy(), .sort_keys = sort_keys.truthy()};
  if (!indent.is(Type::none)) style.indent = indentation(indent);
  const List marks = separators.is(Type::none) ? List{style.indent ? "," : ", ", ": "} : separators.iterate();
  if (marks.size() != 2) fail("tojson needs two separators, not {}", marks.size());
  style.item_separator = marks[0].text();
  style.key_separator = marks[1].text();
  return to_json(subject, style);
}

/// The number that a value is or spells.
std::optional<Value> read_number(const Value& value) {
  if (value.is(Type::undefined)) value.reject("a number");
  if (value.is_number()) return value;
  if (!value.is_text()) return std::nullopt;
  const std::string digits{replace(strip(value.text(), nullptr, Ends::both), "_", {}, -1).bytes()};
  const char* end = digits.data() + digits.size();
  std::int64_t whole = 0;
  if (const auto read = std::from_chars(digits.data(), end, whole); read.ec == std::errc{} && read.ptr == end) {
    return whole;
  }
  char* stop = nullptr;
  const double real = std::strtod(digits.c_str(), &stop);
  if (digits.empty() || stop != end || digits.find_first_of("xX") != std::string::npos) return std::nullopt;
  return Value{real};
}

Value int_filter(const Value& subject, const Arguments& arguments) {
  const auto [fallback] = arguments.bind({{"default", 0}});
  const std::optional<Value> number = read_number(subject);
  if (!number || !std::isfinite(number->real())) return fallback;
  if (number->is_whole()) return number->integer();
  if (std::abs(number->real()) >= 0x1p63) fail("integers of more than 64 bits are not supported");
  return static_cast<std::int64_t>(number->real());
}

Value float_filter(const Value& subject, const Arguments& arguments) {
  const auto [fallback] = arguments.bind({{"default", Value{0.0}}});
  const std::optional<Value> number = read_number(subject);
  return number ? Value{number->real()} : fallback;
}

Value round_filter(const Value& subject, const Arguments& arguments) {
  const auto [precision, method] = arguments.bind({{"precision", 0}, {"method", "common"}});
  if (precision.integer() < 0 || precision.integer() > 20) fail("round supports 0 to 20 digits");
  if (method.bytes() == "common") {  // Python rounds the exact binary value, as printing does.
    if (subject.is_whole()) return subject.integer();
    return Value{std::strtod(fmt::format("{:.{}f}", subject.real(), precision.integer()).c_str(), nullptr)};
  }
  if (method.bytes() != "floor" && method.bytes() != "ceil") fail("round's method is common, floor or ceil");
  const double scale = std::pow(10, precision.real());
  const double scaled = subject.real() * scale;
  return Value{(method.bytes() == "floor" ? std::floor(scaled) : std::ceil(scaled)) / scale};
}

Value format_filter(const Value& subject, const Arguments& arguments) {
  Arguments{{}, arguments.named}.expect_none();
  return format_percent(to_text(subject), arguments.positional);
}

constexpr Builtin<Value> filters[] = {
    {"length", without_arguments<length>},
    {"count", without_arguments<length>},
    {"string", without_arguments<as_string>},
    {"safe", without_arguments<safe>},
    {"escape", without_arguments<escape>},
    {"e", without_arguments<escape>},
    {"abs", without_arguments<absolute>},
    {"lower", without_arguments<with_case<Case::lower>>},
    {"upper", without_arguments<with_case<Case::upper>>},
    {"capitalize", without_arguments<with_case<Case::capitalized>>},
    {"title", without_arguments<with_case<Case::jinja_title>>},
    {"default", default_filter},
    {"d", default_filter},
    {"trim", trim_filter},
    {"replace", replace_filter},
    {"indent", indent_filter},
    {"tojson", tojson_filter},
    {"int", int_filter},
    {"float", float_filter},
    {"round", round_filter},
    {"format", format_filter},
};

}  // namespace

Value apply_filter(std::string_view name, const Value& subject, const Arguments& arguments) {
  const Builtin<Value>* filter = find_builtin(filters, name);
  if (filter == nullptr) filter = find_sequence_filter(name);
  if (filter == nullptr) fail("the filter '{:.80}' is not supported", name);
  return filter->call(subject, arguments);
}

}  // namespace slipway::jinja
