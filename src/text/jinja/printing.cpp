#include "text/jinja/printing.h"

#include <utf8proc.h>

#include <charconv>
#include <cmath>

#include "text/jinja/operators.h"

namespace slipway::jinja {
namespace {

std::string spell_number(const Value& number) {
  if (number.is(Type::integer)) return fmt::format("{}", number.integer());
  const std::string digits = fmt::format("{}", number.real());
  return digits.find_first_of(".en") == std::string::npos ? digits + ".0" : digits;
}

bool is_printable(char32_t code) {
  const std::string_view category = utf8proc_category_string(static_cast<utf8proc_int32_t>(code));
  return code == ' ' || !(category.starts_with('C') || category.starts_with('Z'));
}

/// Both give nothing for a character that stands for itself.
std::string python_escape(char32_t code, char quote) {
  if (code == '\\' || code == static_cast<char32_t>(quote)) return {'\\', static_cast<char>(code)};
  if (const auto index = std::u32string_view{U"\n\r\t"}.find(code); index < 3) return {'\\', "nrt"[index]};
  if (is_printable(code)) return {};
  const auto number = static_cast<std::uint32_t>(code);
  if (code <= 0xFF) return fmt::format("\\x{:02x}", number);
  return code <= 0xFFFF ? fmt::format("\\u{:04x}", number) : fmt::format("\\U{:08x}", number);
}

std::string json_escape(char32_t code, bool ensure_ascii) {
  if (const auto index = std::u32string_view{U"\"\\\n\r\t\b\f"}.find(code); index < 7) {
    return {'\\', "\"\\nrtbf"[index]};
  }
  if (code >= ' ' && (code <= '~' || !ensure_ascii)) return {};
  const auto number = static_cast<std::uint32_t>(code);
  if (code <= 0xFFFF) return fmt::format("\\u{:04x}", number);
  return fmt::format("\\u{:04x}\\u{:04x}", 0xD800 + ((number - 0x10000) >> 10), 0xDC00 + (number & 0x3FF));
}

template <typename Escape>
void append_quoted(Text& out, const Text& text, char quote, const Escape& escape) {
  out.append(std::string_view{&quote, 1});
  std::size_t copied = 0;
  for (std::size_t offset = 0; offset < text.size();) {
    const Character character = character_at(text.bytes(), offset);
    offset = character.end;
    const std::string escaped = escape(character.code);
    if (escaped.empty()) continue;
    out.append(text, copied, character.begin);
    out.append(escaped, text.literal_at(character.begin));
    copied = offset;
  }
  out.append(text, copied, text.size());
  out.append(std::string_view{&quote, 1});
}

/// Python's `repr`.
void append_representation(Text& out, const Value& value) {
  if (value.is_text()) {
    const char quote = value.bytes().contains('\'') && !value.bytes().contains('"') ? '"' : '\'';
    append_quoted(out, value.text(), quote, [&](char32_t code) { return python_escape(code, quote); });
  } else if (value.is(Type::list) || value.is(Type::tuple)) {
    out.append(value.is(Type::list) ? "[" : "(");
    for (const Value& item : value.items()) {
      if (&item != value.items().data()) out.append(", ");
      append_representation(out, item);
    }
    if (value.is(Type::tuple) && value.length() == 1) out.append(",");
    out.append(value.is(Type::list) ? "]" : ")");
  } else if (value.is(Type::dict)) {
    out.append("{");
    for (const auto& member : value.members()) {
      if (&member != value.members().data()) out.append(", ");
      append_representation(out, member.first);
      out.append(": ");
      append_representation(out, member.second);
    }
    out.append("}");
  } else if (value.is(Type::boolean)) {
    out.append(value.truthy() ? "True" : "False");
  } else if (value.is_number()) {
    out.append(spell_number(value));
  } else if (value.is(Type::none) || value.is(Type::undefined)) {
    out.append(value.is(Type::none) ? "None" : "Undefined");
  } else {
    fail("printing {} is not supported", value.type_name());
  }
}

std::string json_scalar(const Value& value) {
  if (value.is(Type::none)) return "null";
  if (value.is(Type::boolean)) return value.truthy() ? "true" : "false";
  if (!value.is_number()) value.reject("something that JSON can hold");
  if (std::isnan(value.real())) return "NaN";
  if (std::isinf(value.real())) return value.real() < 0 ? "-Infinity" : "Infinity";
  return spell_number(value);
}

void append_json(Text& out, const Value& value, const JsonStyle& style, std::size_t level) {
  if (value.is_text()) {
    append_quoted(out, value.text(), '"', [&](char32_t code) { return json_escape(code, style.ensure_ascii); });
    return;
  }
  const bool is_dict = value.is(Type::dict);
  if (!is_dict && !value.is(Type::list) && !value.is(Type::tuple)) {
    out.append(json_scalar(value));
    return;
  }
  const auto break_line = [&](std::size_t indents) {
    if (!style.indent) return;
    out.append("\n");
    for (std::size_t i = 0; i < indents; ++i) out.append(*style.indent);
  };
  List entries = is_dict ? member_pairs(value) : value.items();
  if (is_dict && style.sort_keys) entries = sorted(entries, value.iterate(), false);
  out.append(is_dict ? "{" : "[");
  for (const Value& entry : entries) {
    if (&entry != entries.data()) out.append(style.item_separator);
    break_line(level + 1);
    if (is_dict) {
      const Value& key = entry.items()[0];
      append_json(out, key.is_text() ? key : Text{json_scalar(key)}, style, level);
      out.append(style.key_separator);
    }
    append_json(out, is_dict ? entry.items()[1] : entry, style, level + 1);
  }
  if (!entries.empty()) break_line(level);
  out.append(is_dict ? "}" : "]");
}

const Value& format_field(std::string_view field, const Arguments& arguments, std::size_t& next) {
  if (field.find_first_of(":!.[{") != std::string_view::npos) fail("the format '{{{:.40}}}' is not supported", field);
  if (const Value* named = find_member(arguments.named, Text{field})) return *named;
  std::size_t index = field.empty() ? next++ : SIZE_MAX;
  std::from_chars(field.begin(), field.end(), index);
  if (index >= arguments.positional.size()) fail("the format '{{{:.40}}}' has no argument", field);
  return arguments.positional[index];
}

}  // namespace

void append_text(Text& out, const Value& value) {
  if (value.is_text()) {
    out.append(value.text());
  } else if (!value.is(Type::undefined)) {
    append_representation(out, value);
  }
}

Text to_text(const Value& value) {
  Text text;
  append_text(text, value);
  return text;
}

Text to_json(const Value& value, const JsonStyle& style) {
  Text text;
  append_json(text, value, style, 0);
  return text;
}

Text format_percent(const Text& pattern, const List& arguments) {
  Text out;
  std::size_t next = 0;
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    const std::string_view field = pattern.bytes().substr(i, 2);
    if (field == "%s" || field == "%d") {
      if (next == arguments.size()) fail("the format '{}' has no argument", field);
      append_text(out, field == "%d" ? Value{arguments[next].integer()} : arguments[next]);
      ++next;
    } else if (field == "%%" || !field.starts_with('%')) {
      out.append(pattern, i, i + 1);
    } else {
      fail("the format '{}' is not supported", field);
    }
    if (field.starts_with('%')) ++i;
  }
  if (next < arguments.size()) fail("a format has more arguments than fields");
  return out;
}

Text format_braces(const Text& pattern, const Arguments& arguments) {
  Text out;
  std::size_t next = 0;
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    const std::string_view rest = pattern.bytes().substr(i);
    if (rest.starts_with("{{") || rest.starts_with("}}")) {
      out.append(pattern, i, i + 1);
      ++i;
    } else if (rest.starts_with('{') || rest.starts_with('}')) {
      const std::size_t end = rest.find('}');
      if (end == 0 || end == std::string_view::npos) fail("a format has an unmatched brace");
      append_text(out, format_field(rest.substr(1, end - 1), arguments, next));
      i += end;
    } else {
      out.append(pattern, i, i + 1);
    }
  }
  return out;
}

}  // namespace slipway::jinja
