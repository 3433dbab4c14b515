#include "chat/conversation.h"

#include <nlohmann/json.hpp>

#include <utility>

namespace slipway {
namespace {

void append_as_line(std::string& text, std::string_view more) {
  if (!text.empty() && !more.empty()) text += '\n';
  text += more;
}

}  // namespace

std::string_view message_text(const Json& message) {
  const auto content = message.find("content");
  if (content == message.end() || !content->is_string()) return {};
  return content->get_ref<const std::string&>();
}

Scene scene_of(const Conversation& conversation) {
  Scene scene = conversation.setting;
  for (const Json& message : *conversation.messages) {
    const Json& role = message.at("role");
    if (role == "system") {
      append_as_line(scene.memory, message_text(message));
    } else {
      scene.history.push_back({.from_bot = role == "assistant", .message = std::string{message_text(message)}});
    }
  }
  return scene;
}

Conversation with_setting_as_system(Conversation conversation) {
  std::string system = std::exchange(conversation.setting.memory, {});
  append_as_line(system, std::exchange(conversation.setting.prompt, {}));
  if (system.empty()) return conversation;
  Json messages = *conversation.messages;
  if (messages.empty() || messages.front().at("role") != "system") {
    messages.insert(messages.begin(), Json{{"role", "system"}});
  }
  append_as_line(system, message_text(messages.front()));
  messages.front()["content"] = std::move(system);
  conversation.messages = std::make_shared<const Json>(std::move(messages));
  return conversation;
}

}  // namespace slipway
