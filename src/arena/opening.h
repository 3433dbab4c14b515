#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/field.h"
#include "base/json.h"
#include "chat/scene.h"

namespace slipway {

/// A conversation that a model is to reply to.
struct Opening {
  struct Message {
    std::string role;  ///< "system", "user" or "assistant"
    std::string content;

    bool operator==(const Message&) const = default;
  };

  std::vector<Message> messages;
  std::optional<std::string> bot_name;
  std::optional<std::string> user_name;
  std::optional<std::string> memory;
  std::optional<std::string> prompt;  ///< Sets the scene, as in a chat request.

  bool operator==(const Opening&) const = default;
};

/// Reads a string, a list of messages, or an object that holds either under one of the usual names.
Opening read_opening(const Field& field);

/// Whether a member or column with this label_key holds the conversation.
bool names_conversation(std::string_view key);

/// The body of a chat request, which read_opening reads back.
Json opening_json(const Opening& opening);

/// System messages become part of the memory.
Scene opening_scene(const Opening& opening);

/// For a judge to read: a line "Name: text" for each message, after the persona and the scene if there are any.
std::string transcript(const Opening& opening);

}  // namespace slipway
