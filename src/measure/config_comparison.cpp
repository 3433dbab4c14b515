#include "measure/config_comparison.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <map>
#include <set>
#include <span>
#include <unordered_map>

#include "base/format.h"
#include "base/quoting.h"

namespace slipway {
namespace {

constexpr std::string_view noise_keys[] = {"_name_or_path", "transformers_version", "_commit_hash", "peft_version"};
constexpr std::string_view set_keys[] = {"target_modules", "exclude_modules"};
constexpr std::size_t min_table_entries = 16;
constexpr std::size_t max_named_transitions = 4;
constexpr std::size_t max_value_bytes = 80;

/// A key of an object or an index of a list, and what each side has there.
struct Member {
  std::string key;
  const Json* a = nullptr;
  const Json* b = nullptr;
};

std::vector<Member> pair_members(const Json& a, const Json& b) {
  std::vector<Member> members;
  std::unordered_map<std::string, std::size_t> places;
  const auto add = [&](const Json& container, const Json* Member::* side) {
    for (const auto& item : container.items()) {
      const std::string key = item.key() == "torch_dtype" && !container.contains("dtype") ? "dtype" : item.key();
      const auto [place, is_new] = places.emplace(key, members.size());
      if (is_new) members.push_back({key});
      members[place->second].*side = &item.value();
    }
  };
  add(a, &Member::a);
  add(b, &Member::b);
  return members;
}

bool same_value(const Json& a, const Json& b) {
  if (a.is_number_float() && b.is_number_float() && std::isnan(a.get<double>())) return std::isnan(b.get<double>());
  if (!a.is_structured() || a.type() != b.type()) return a == b;
  return std::ranges::all_of(pair_members(a, b), [](const Member& member) {
    return member.a != nullptr && member.b != nullptr && same_value(*member.a, *member.b);
  });
}

bool same_set(const Json& a, const Json& b) {
  const auto as_set = [](const Json& list) {
    std::set<std::string> items;
    for (const Json& item : list) items.insert(dump_json(item));
    return items;
  };
  return a.is_array() && b.is_array() && as_set(a) == as_set(b);
}

/// Nested settings are many too, but of mixed types.
bool is_table(const Json& container) {
  std::set<std::string_view> types;
  for (const Json& value : container) {
    if (!value.is_null()) types.insert(value.type_name());
  }
  return container.size() >= min_table_entries && types.size() <= 1;
}

/// As brief_value, but a plain word goes without its quotes.
std::string brief_word(const Json& value) {
  const auto is_letter = [](unsigned char letter) { return std::isalpha(letter) != 0 || letter == '_'; };
  const auto* text = value.get_ptr<const std::string*>();
  const bool is_word = text != nullptr && !text->empty() && std::ranges::all_of(*text, is_letter);
  return is_word ? one_line(*text, max_value_bytes) : brief_value(value);
}

/// "23 NON_PARTICIPATING -> SUCCESS, 22 the reverse": the commonest first, each followed by its reverse.
std::string describe_transitions(std::span<const ConfigChange> entries) {
  using Transition = std::pair<std::string, std::string>;
  std::map<Transition, std::vector<const ConfigChange*>> groups;
  for (const ConfigChange& entry : entries) {
    if (entry.status == Change::changed) groups[{dump_json(*entry.a), dump_json(*entry.b)}].push_back(&entry);
  }
  std::vector<std::string> parts;
  while (!groups.empty() && parts.size() < max_named_transitions) {
    const auto commonest =
        groups.extract(std::ranges::max_element(groups, {}, [](const auto& group) { return group.second.size(); }));
    const ConfigChange& example = *commonest.mapped().front();
    parts.push_back(
        fmt::format("{} {} -> {}", commonest.mapped().size(), brief_word(*example.a), brief_word(*example.b)));
    if (const auto reverse = groups.extract({commonest.key().second, commonest.key().first})) {
      parts.push_back(fmt::format("{} the reverse", reverse.mapped().size()));
    }
  }
  std::size_t others = 0;
  for (const auto& [transition, group] : groups) others += group.size();
  if (others > 0) parts.push_back(fmt::format("{} in other ways", others));
  return format_list(parts, parts.size());
}

std::string summarize_table(std::span<const ConfigChange> entries, std::size_t size_in_a) {
  const auto count = [&](Change status) { return std::ranges::count(entries, status, &ConfigChange::status); };
  std::string text = fmt::format("{} of {} changed", count(Change::changed), size_in_a);
  if (count(Change::changed) > 0) text += ": " + describe_transitions(entries);
  for (const Change status : {Change::added, Change::removed}) {
    if (count(status) > 0) text += fmt::format("; {} {}", count(status), status);
  }
  return text;
}

bool differs(const Member& member) {
  if (member.a == nullptr || member.b == nullptr) return true;
  if (std::ranges::contains(set_keys, member.key) && same_set(*member.a, *member.b)) return false;
  return !same_value(*member.a, *member.b);
}

ConfigChange whole_change(const Member& member, std::string key) {
  const auto copy = [](const Json* value) { return value == nullptr ? nullptr : std::make_shared<const Json>(*value); };
  Change status = Change::changed;
  if (member.a == nullptr) status = Change::added;
  if (member.b == nullptr) status = Change::removed;
  return {std::move(key), status, std::ranges::contains(noise_keys, member.key), copy(member.a), copy(member.b)};
}

ConfigChange table_change(const Json& a, const Json& b, std::string key) {
  ConfigChange table{std::move(key)};
  for (const Member& member : pair_members(a, b)) {
    if (differs(member)) table.entries.push_back(whole_change(member, member.key));
  }
  table.summary = summarize_table(table.entries, a.size());
  return table;
}

void compare_objects(const Json& a, const Json& b, const std::string& prefix, std::vector<ConfigChange>& changes) {
  for (const Member& member : pair_members(a, b)) {
    if (!differs(member)) continue;
    const std::string key = prefix + member.key;
    const bool alike = member.a != nullptr && member.b != nullptr && member.a->type() == member.b->type();
    if (alike && is_table(*member.a) && is_table(*member.b)) {
      changes.push_back(table_change(*member.a, *member.b, key));
    } else if (alike && member.a->is_object()) {
      compare_objects(*member.a, *member.b, key + '.', changes);
    } else {
      changes.push_back(whole_change(member, key));
    }
  }
}

}  // namespace

std::vector<ConfigChange> compare_configs(const Json& a, const Json& b) {
  std::vector<ConfigChange> changes;
  compare_objects(a, b, "", changes);
  return changes;
}

std::string brief_value(const Json& value) {
  // JSON would show NaN and infinity as null.
  if (value.is_number_float() && !std::isfinite(value.get<double>())) return fmt::format("{}", value.get<double>());
  constexpr bool only_ascii = true;
  return one_line(value.dump(-1, ' ', only_ascii, Json::error_handler_t::replace), max_value_bytes);
}

}  // namespace slipway
