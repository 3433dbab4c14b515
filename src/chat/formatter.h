#pragma once

#include <string>

namespace slipway {

/// Writes a conversation as plain text, in the order memory, prompt, history, response.
struct Formatter {
  std::string memory_template = "{bot_name}'s Persona: {memory}\n####\n";
  std::string prompt_template = "{prompt}\n<START>\n";
  std::string bot_template = "{bot_name}: {message}\n";
  std::string user_template = "{user_name}: {message}\n";
  std::string response_template = "{bot_name}:";
  bool truncate_by_message = false;
};

}  // namespace slipway
