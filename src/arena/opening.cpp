#include "arena/opening.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <map>
#include <span>

#include "arena/labels.h"
#include "base/format.h"

namespace slipway {
namespace {

constexpr std::size_t max_opening_items = 10'000;

/// The earlier one wins where an object has several.
constexpr std::string_view conversation_keys[] = {"messages",    "conversation", "conversations", "prompt", "question",
                                                  "instruction", "turns",        "message",       "text",   "input"};

constexpr std::pair<std::string_view, std::optional<std::string> Opening::*> scene_members[] = {
    {"bot_name", &Opening::bot_name},
    {"user_name", &Opening::user_name},
    {"memory", &Opening::memory},
    {"prompt", &Opening::prompt}};

/// The member with the first of these label_keys that is there and not null.
std::optional<Field> member_among(const Field& object, std::span<const std::string_view> keys) {
  const std::vector<Field> members = object.members(max_opening_items);
  for (const std::string_view key : keys) {
    for (const Field& member : members) {
      if (member && label_key(member.key()) == key) return member;
    }
  }
  return std::nullopt;
}

std::string opening_message_text(const Field& content) {
  if (!content.is_list()) return content.text();
  std::string text;
  for (const Field& part : content.items(max_opening_items)) text += (text.empty() ? "" : "\n") + part["text"].text();
  return text;
}

/// In OpenAI's form or ShareGPT's.
Opening::Message read_opening_message(const Field& field) {
  static const std::map<std::string, std::string> roles{
      {"system", "system"},       {"developer", "system"}, {"user", "user"},    {"human", "user"},
      {"assistant", "assistant"}, {"gpt", "assistant"},    {"bot", "assistant"}};
  constexpr std::string_view role_keys[] = {"role", "from"};
  constexpr std::string_view content_keys[] = {"content", "value"};
  const Field role = member_among(field, role_keys).value_or(field["role"]);
  const auto known = roles.find(label_key(role.text()));
  if (known == roles.end()) role.must_be("system, user or assistant");
  return {known->second, opening_message_text(member_among(field, content_keys).value_or(field["content"]))};
}

std::vector<Opening::Message> read_opening_messages(const Field& field) {
  if (field.is_text()) {
    if (without_padding(field.text()).empty()) field.fail("is empty; write what the user says");
    return {{"user", field.text()}};
  }
  if (!field.is_list()) field.must_be("a string or a list of messages");
  const std::vector<Field> items = field.items(max_opening_items);
  if (items.empty()) field.must_be("a list of at least one message");
  // MT-Bench lists the user's turns alone, and the later ones refer to replies that are not there.
  if (field.key() == "turns" && items.front().is_text()) return read_opening_messages(items.front());
  std::vector<Opening::Message> messages;
  messages.reserve(items.size());
  for (const Field& item : items) messages.push_back(read_opening_message(item));
  return messages;
}

}  // namespace

bool names_conversation(std::string_view key) { return std::ranges::contains(conversation_keys, key); }

Opening read_opening(const Field& field) {
  if (!field.is_object()) return {.messages = read_opening_messages(field)};
  const std::optional<Field> conversation = member_among(field, conversation_keys);
  if (!conversation) field.fail(R"(has no conversation; give it "messages" or a "prompt")");
  Opening opening{.messages = read_opening_messages(*conversation)};
  // Alpaca's form: what the instruction is about comes apart from it.
  if (conversation->key() == "instruction" && field["input"].is_text() && !field["input"].text().empty()) {
    opening.messages.back().content += "\n\n" + field["input"].text();
  }
  if (field["system"].is_text()) opening.messages.insert(opening.messages.begin(), {"system", field["system"].text()});
  for (const Field& given : field.members()) {
    if (!given || given.key() == conversation->key()) continue;
    for (const auto& [name, member] : scene_members) {
      if (label_key(given.key()) == label_key(name)) opening.*member = given.text();
    }
  }
  return opening;
}

Json opening_json(const Opening& opening) {
  Json body{{"messages", Json::array()}};
  for (const auto& [role, content] : opening.messages)
    body["messages"].push_back({{"role", role}, {"content", content}});
  for (const auto& [name, member] : scene_members) {
    if (opening.*member) body[name] = *(opening.*member);
  }
  return body;
}

Scene opening_scene(const Opening& opening) {
  Scene scene{.memory = opening.memory.value_or(""), .prompt = opening.prompt.value_or("")};
  if (opening.bot_name) scene.bot_name = *opening.bot_name;
  if (opening.user_name) scene.user_name = *opening.user_name;
  for (const auto& [role, content] : opening.messages) {
    if (role == "system") {
      scene.memory += (scene.memory.empty() ? "" : "\n") + content;
    } else {
      scene.history.push_back({role == "assistant", content});
    }
  }
  return scene;
}

std::string transcript(const Opening& opening) {
  const Scene scene = opening_scene(opening);
  std::string text;
  if (!scene.memory.empty()) text += fmt::format("About {}: {}\n", scene.bot_name, scene.memory);
  if (!scene.prompt.empty()) text += fmt::format("Scene: {}\n", scene.prompt);
  for (const Turn& turn : scene.history) {
    text += fmt::format("{}: {}\n", turn.from_bot ? scene.bot_name : scene.user_name, turn.message);
  }
  return text;
}

}  // namespace slipway
