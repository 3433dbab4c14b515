#include "web/conversation_request.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <utility>

namespace slipway {
namespace {

constexpr std::size_t max_items = 10'000;
constexpr std::size_t max_variables = 100;

std::string read_role(const Field& field) {
  std::string role = field.text();
  // OpenAI's newer name for the system, which few templates know.
  if (role == "developer") return "system";
  constexpr std::string_view roles[] = {"system", "user", "assistant", "tool"};
  if (!std::ranges::contains(roles, role)) field.must_be("system, developer, user, assistant or tool");
  return role;
}

std::string read_content(const Field& content) {
  if (content.is_text()) return content.text();
  if (!content.is_list()) content.must_be("a string or a list of text parts");
  std::string text;
  std::string_view separator;
  for (const Field& part : content.items(max_items)) {
    if (part["type"].text() != "text") part["type"].must_be("\"text\", since this model reads only text");
    text += std::exchange(separator, "\n");
    text += part["text"].text();
  }
  return text;
}

/// Keeps members such as `name` and `tool_calls` for the template.
Json read_message(const Field& field) {
  Json message = Json::object();
  // Clients send earlier replies back with every unused member null, and templates ask only whether one is there.
  for (const Field& member : field.members(max_variables)) {
    if (member || member.key() == "content") message[member.key()] = member.json();
  }
  message["role"] = read_role(field["role"]);
  if (field["content"] || !field["tool_calls"]) message["content"] = read_content(field["content"]);
  return message;
}

Scene read_setting(const Field& body) {
  Scene scene;
  for (const auto& [name, text] : {std::pair{"bot_name", &scene.bot_name},
                                   {"user_name", &scene.user_name},
                                   {"memory", &scene.memory},
                                   {"prompt", &scene.prompt}}) {
    if (body[name]) *text = body[name].text();
  }
  return scene;
}

}  // namespace

Conversation read_conversation(const Field& body) {
  Json messages = Json::array();
  for (const Field& message : body["messages"].items(max_items)) messages.push_back(read_message(message));
  if (messages.empty()) body["messages"].must_be("a list of at least one message");

  Json variables = Json::object();
  for (const Field& variable : body["chat_template_kwargs"].members(max_variables)) {
    const std::string_view name = variable.key();
    if (name == "messages" || name == "add_generation_prompt") variable.fail("belongs at the top of the request");
    variables[name] = variable.json();
  }
  if (const Field tools = body["tools"]; !tools.items(max_items).empty()) variables["tools"] = tools.json();

  return {.messages = std::make_shared<const Json>(std::move(messages)),
          .variables = std::make_shared<const Json>(std::move(variables)),
          .add_generation_prompt = body["add_generation_prompt"].flag(true),
          .setting = read_setting(body)};
}

}  // namespace slipway
