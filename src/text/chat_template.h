#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/json.h"
#include "tensor/checkpoint.h"
#include "text/marked_text.h"

namespace slipway {

/// The default template's source: chat_template.jinja, or else the one in tokenizer_config.json.
std::optional<std::string> chat_template_source(const SideFiles& files);

/// A model's Jinja chat template, rendered as transformers renders it. Immutable, cheap to copy, and safe to use from
/// many threads.
class ChatTemplate {
 public:
  /// Nothing if the model has no template. Throws bad_input, naming the line, if it cannot be parsed.
  static std::optional<ChatTemplate> load(const SideFiles& files);

  /// `messages` is an array of objects with `role` and `content`. `variables` is null, or an object of further
  /// template variables such as `tools` or `enable_thinking`. All text that comes from either is marked literal, except
  /// the standard role names. Throws bad_input if the template refuses the conversation.
  MarkedText render(const Json& messages, bool add_generation_prompt, const Json* variables = nullptr) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace slipway
