#pragma once

#include <memory>
#include <string_view>

#include "base/json.h"
#include "chat/scene.h"

namespace slipway {

/// A chat as a request gives it.
struct Conversation {
  /// An array of objects, each with a string `role` and a `content` that is a string, null or absent.
  std::shared_ptr<const Json> messages;
  /// Null, or an object of further variables for the chat template, such as `tools`.
  std::shared_ptr<const Json> variables;
  bool add_generation_prompt = true;
  /// The names, memory and prompt. It has no history.
  Scene setting;
};

/// Empty if it has none.
std::string_view message_text(const Json& message);

/// For a formatter. System messages follow the memory, a line each, and a tool's message counts as the user's.
Scene scene_of(const Conversation& conversation);

/// For a chat template, which knows no memory or prompt: they open the first system message.
Conversation with_setting_as_system(Conversation conversation);

}  // namespace slipway
