#include "base/json_text.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <ranges>

#include "base/format.h"
#include "base/json.h"

namespace slipway {
namespace {

constexpr std::string_view whitespace = " \t\r\n";
constexpr std::string_view word_ends = " \t\r\n{}[]:,\"";

std::size_t string_size(std::string_view text) {
  std::size_t end = 1;
  while (end < text.size() && text[end] != '"') end += text[end] == '\\' ? 2 : 1;
  return end + 1;
}

std::string_view next_value(std::string_view& text) {
  const std::string_view first = next_json_token(text);
  std::size_t depth = 0;
  for (std::string_view token = first; !token.empty(); token = next_json_token(text)) {
    if (token == "{" || token == "[") ++depth;
    if (token == "}" || token == "]") --depth;
    if (depth == 0) break;
  }
  return {first.begin(), text.begin()};
}

}  // namespace

std::string_view next_json_token(std::string_view& text) {
  text.remove_prefix(std::min(text.find_first_not_of(whitespace), text.size()));
  const std::size_t size =
      text.starts_with('"') ? string_size(text) : std::max<std::size_t>(text.find_first_of(word_ends), 1);
  const std::string_view token = text.substr(0, size);
  text.remove_prefix(token.size());
  return token;
}

std::string JsonMember::key() const { return parse_json(quoted_key, "a key").get<std::string>(); }

std::vector<JsonMember> json_members(std::string_view object) {
  std::vector<JsonMember> members;
  std::string_view rest = object.substr(object.find('{') + 1);
  for (auto key = next_json_token(rest); key.starts_with('"'); key = next_json_token(rest)) {
    next_json_token(rest);  // the colon
    members.push_back({key, next_value(rest)});
    next_json_token(rest);  // a comma or the closing brace
  }
  return members;
}

std::string with_json_member(std::string_view object, std::string_view key, std::string_view value) {
  const auto offset = [&](std::string_view part) { return static_cast<std::size_t>(part.data() - object.data()); };
  const std::vector<JsonMember> members = json_members(object);
  std::string text{object};
  // Of two equal keys the last one counts.
  for (const JsonMember& member : std::views::reverse(members)) {
    if (member.key() == key) return text.replace(offset(member.value), member.value.size(), value);
  }
  const std::string added = fmt::format("{}: {}", dump_json(key), value);
  if (members.empty()) return text.insert(text.find('{') + 1, added);
  const JsonMember& last = members.back();
  const std::string_view before = object.substr(0, offset(last.quoted_key));
  const std::string_view indent = before.substr(before.find_last_not_of(whitespace) + 1);
  return text.insert(offset(last.value) + last.value.size(), fmt::format(",{}{}", indent, added));
}

std::string without_json_member(std::string_view object, std::string_view key) {
  const std::vector<JsonMember> members = json_members(object);
  if (members.empty()) return std::string{object};
  std::string text{object.begin(), members.front().quoted_key.begin()};
  std::string_view comma;  // What followed the last member that was kept.
  for (auto member = members.begin(); member != members.end(); ++member) {
    if (member->key() == key) continue;
    text.append(comma).append(member->quoted_key.begin(), member->value.end());
    if (member + 1 != members.end()) comma = {member->value.end(), (member + 1)->quoted_key.begin()};
  }
  return text.append(members.back().value.end(), object.end());
}

}  // namespace slipway
