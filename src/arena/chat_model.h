#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "tensor/checkpoint.h"

namespace slipway {

inline constexpr const char* judge_key_variable = "SLIPWAY_JUDGE_API_KEY";

/// A chat model that is asked for verdicts, by one thread at a time.
class ChatModel {
 public:
  virtual ~ChatModel() = default;

  /// Which of the one-word `answers` it gives to `question`, or nothing if its reply is none of them.
  virtual std::optional<std::size_t> choose(const std::string& question, const std::vector<std::string>& answers) = 0;
};

/// Whether a judge is given by its address rather than as a SOURCE.
bool is_judge_url(std::string_view judge);

/// Runs on the built-in engine, and always has an answer: the one that it is likeliest to begin with.
std::unique_ptr<ChatModel> local_chat_model(const Checkpoint& checkpoint, std::size_t threads);

/// Any server with OpenAI's chat route, at `URL` or `URL#MODEL`. It is sent SLIPWAY_JUDGE_API_KEY if that is set.
std::unique_ptr<ChatModel> remote_chat_model(const std::string& url);

/// Throws bad_input if remote_chat_model could not use this address. Connects to nothing.
void check_judge_url(const std::string& url);

/// The text of a chat completion's first choice. Throws bad_input if it has none.
std::string chat_reply_text(Json completion);

/// The answer that a freely worded reply gives: the one that it opens with, or else the only one that it mentions.
std::optional<std::size_t> answer_in(std::string_view reply, const std::vector<std::string>& answers);

}  // namespace slipway
