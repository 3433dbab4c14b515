#include "release/form.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/quoting.h"
#include "base/strings.h"

namespace slipway {
namespace {

constexpr std::size_t max_shown_form_bytes = 60;

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::ranges::iota(row, 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t at = 1; at < row.size(); ++at) {
      const std::size_t replaced = diagonal + (letter == to[at - 1] ? 0 : 1);
      diagonal = std::exchange(row[at], std::min({replaced, row[at] + 1, row[at - 1] + 1}));
    }
  }
  return row.back();
}

std::string advice_on_unknown(const std::string& name, const std::vector<std::string>& known) {
  const auto nearest =
      std::ranges::min_element(known, {}, [&](const std::string& one) { return edit_distance(name, one); });
  if (nearest != known.end() && (2 * edit_distance(name, *nearest) <= nearest->size() || nearest->starts_with(name))) {
    return fmt::format("did you mean '{}'?", *nearest);
  }
  return fmt::format("the fields here are {}", format_list(known, known.size()));
}

double form_number(const Json& value) {
  if (value.is_number()) return value.get<double>();
  if (!value.is_string()) return NAN;
  const auto& text = value.get_ref<const std::string&>();
  double number = NAN;
  const char* end = text.data() + text.size();
  return std::from_chars(text.data() + (text.starts_with('+') ? 1 : 0), end, number).ptr == end ? number : NAN;
}

std::optional<std::string> form_text(const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  return value.is_number() ? std::optional{dump_json(value)} : std::nullopt;
}

}  // namespace

Form::Form(const Json& object, std::string path, std::vector<FieldProblem>& problems)
    : object_{object}, path_{std::move(path)}, problems_{problems} {}

const Json* Form::find(std::string_view name) {
  const std::string wanted = ascii_lowered(name);
  const bool is_new = !std::ranges::contains(asked_, wanted);
  if (is_new) asked_.push_back(wanted);
  const Json* found = nullptr;
  for (auto member = object_.begin(); member != object_.end(); ++member) {
    if (member->is_null() || ascii_lowered(member.key()) != wanted) continue;
    if (found != nullptr && is_new) complain(name, "is given twice; keep one");
    found = &*member;
  }
  return found;
}

std::string Form::path_of(std::string_view name) const {
  const std::string shown = one_line(name, max_shown_form_bytes);
  return path_.empty() ? shown : path_ + "." + shown;
}

void Form::complain(std::string_view name, std::string message) {
  problems_.push_back({path_of(name), std::move(message)});
}

void Form::attempt(std::string_view name, const std::function<void()>& check) {
  try {
    check();
  } catch (const Error& error) {
    complain(name, error.what());
  }
}

std::nullopt_t Form::must_be(std::string_view name, std::string_view expected, const Json& value) {
  complain(name, fmt::format("must be {}, not {}", expected, one_line(dump_json(value), max_shown_form_bytes)));
  return std::nullopt;
}

std::optional<std::string> Form::text(std::string_view name) {
  const Json* value = find(name);
  if (value == nullptr) return std::nullopt;
  if (auto text = form_text(*value)) return text;
  return must_be(name, value->is_object() ? "text (in YAML, quote text that starts with a brace)" : "text", *value);
}

std::optional<std::vector<std::string>> Form::texts(std::string_view name) {
  const Json* value = find(name);
  if (value == nullptr) return std::nullopt;
  std::vector<std::string> texts;
  for (const Json& item : value->is_array() ? *value : Json::array({*value})) {
    auto text = form_text(item);
    if (!text) return must_be(name, "a list of texts (in YAML, quote text that has a colon)", item);
    texts.push_back(std::move(*text));
  }
  return texts;
}

std::optional<bool> Form::flag(std::string_view name) {
  const Json* value = find(name);
  if (value == nullptr) return std::nullopt;
  if (value->is_boolean()) return value->get<bool>();
  const std::string word = ascii_lowered(form_text(*value).value_or(""));
  if (word == "true" || word == "yes" || word == "on") return true;
  if (word == "false" || word == "no" || word == "off") return false;
  return must_be(name, "true or false", *value);
}

std::optional<double> Form::number(std::string_view name, double lowest, double highest) {
  const Json* value = find(name);
  if (value == nullptr) return std::nullopt;
  if (const double number = form_number(*value); number >= lowest && number <= highest) return number;
  return must_be(name, fmt::format("a number from {} to {}", lowest, highest), *value);
}

std::optional<std::int64_t> Form::integer(std::string_view name, std::int64_t lowest, std::int64_t highest) {
  const Json* value = find(name);
  if (value == nullptr) return std::nullopt;
  const double number = form_number(*value);
  if (number == std::floor(number) && number >= static_cast<double>(lowest) && number <= static_cast<double>(highest)) {
    return static_cast<std::int64_t>(number);
  }
  return must_be(name, fmt::format("a whole number from {} to {}", lowest, highest), *value);
}

void Form::section(std::string_view name, const std::function<void(Form&)>& read) {
  const Json* value = find(name);
  if (value == nullptr) return;
  if (!value->is_object()) {
    must_be(name, "a group of fields", *value);
    return;
  }
  Form inner{*value, path_of(name), problems_};
  read(inner);
  inner.complain_of_unknown_fields();
}

std::vector<std::string> Form::names() const {
  std::vector<std::string> names;
  for (auto member = object_.begin(); member != object_.end(); ++member) names.push_back(member.key());
  return names;
}

void Form::complain_of_unknown_fields() {
  for (const std::string& name : names()) {
    const std::string lowered = ascii_lowered(name.substr(0, 2 * max_shown_form_bytes));
    if (!std::ranges::contains(asked_, lowered))
      complain(name, "is not a field; " + advice_on_unknown(lowered, asked_));
  }
}

}  // namespace slipway
