#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "chat/scene.h"
#include "text/marked_text.h"
#include "text/token.h"

namespace slipway {

class Tokenizer;
struct Transcript;

/// Writes a conversation as plain text, in the order memory, prompt, history, response.
struct Formatter {
  std::string memory_template = "{bot_name}'s Persona: {memory}\n####\n";
  std::string prompt_template = "{prompt}\n<START>\n";
  std::string bot_template = "{bot_name}: {message}\n";
  std::string user_template = "{user_name}: {message}\n";
  std::string response_template = "{bot_name}:";
  bool truncate_by_message = false;
};

/// What is wrong with `text` as the template called `name`, such as "bot_template", in words that can follow the name.
std::optional<std::string> template_problem(std::string_view name, std::string_view text);

/// The whole prompt, uncut. All that comes from the scene is literal.
MarkedText format_scene(const Formatter& formatter, const Scene& scene);

/// The prompt's tokens, with one BOS if the tokenizer or a template calls for it, cut as fit_transcript() does.
/// Throws bad_input if BOS and the response template alone are more than `max_tokens`.
std::vector<Token> encode_scene(const Formatter& formatter, const Scene& scene, const Tokenizer& tokenizer,
                                std::optional<std::size_t> max_tokens);

/// All but the response template.
Transcript format_transcript(const Formatter& formatter, const Scene& scene);

/// One more message in the scene.
MarkedText format_turn(const Formatter& formatter, const Scene& scene, const Turn& turn);

}  // namespace slipway
