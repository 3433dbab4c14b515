#include <nlohmann/json.hpp>

#include <algorithm>
#include <cctype>
#include <chrono>
#include <map>
#include <utility>

#include "arena/chat_model.h"
#include "base/error.h"
#include "base/field.h"
#include "base/interrupt.h"
#include "chat/prompt_builder.h"
#include "engine/scheduler.h"

namespace slipway {
namespace {

/// Puts the answers ahead of all other tokens, and leaves their order as it was.
constexpr float answer_bias = 1000;

class LocalChatModel final : public ChatModel {
 public:
  LocalChatModel(const Checkpoint& checkpoint, std::size_t threads)
      : prompts_{checkpoint}, scheduler_{bind_model(checkpoint), {.threads = threads}} {}

  std::optional<std::size_t> choose(const std::string& question, const std::vector<std::string>& answers) override {
    const Conversation conversation{
        .messages = std::make_shared<const Json>(Json::array({{{"role", "user"}, {"content", question}}})),
        .variables = std::make_shared<const Json>(Json{{"enable_thinking", false}})};
    GenerationRequest request{.prompt = prompts_.from_conversation(conversation).tokens,
                              .sampling = {.temperature = 0}};
    if (request.prompt.size() >= scheduler_.context_length()) {
      throw Error{Kind::bad_input, "the question has {} tokens, but the judge's context is {}; use a longer context",
                  request.prompt.size(), scheduler_.context_length()};
    }
    const std::map<Token, std::size_t> starts = first_tokens(answers);
    for (const auto& [token, answer] : starts) request.sampling.logit_bias.emplace_back(token, answer_bias);
    Generation generation = scheduler_.submit(std::move(request));
    std::optional<TokenEvent> event;
    while (!(event = generation.next(std::chrono::milliseconds{100}))) throw_if_interrupted();
    const auto chosen = starts.find(event->sampled.token);
    return chosen == starts.end() ? std::nullopt : std::optional{chosen->second};
  }

 private:
  /// The tokens that begin one answer and no other, as it is or capitalized, after a space or not.
  std::map<Token, std::size_t> first_tokens(const std::vector<std::string>& answers) const {
    std::map<Token, std::size_t> starts;
    for (std::size_t answer = 0; answer < answers.size(); ++answer) {
      std::string capitalized = answers[answer];
      capitalized[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(capitalized[0])));
      for (const std::string& spelling : {answers[answer], capitalized, ' ' + answers[answer], ' ' + capitalized}) {
        const Token first = prompts_.tokenizer().encode(std::string_view{spelling}).at(0);
        const auto [entry, is_new] = starts.emplace(first, answer);
        if (!is_new && entry->second != answer) entry->second = answers.size();
      }
    }
    std::erase_if(starts, [&](const auto& entry) { return entry.second == answers.size(); });
    return starts;
  }

  PromptBuilder prompts_;
  Scheduler scheduler_;
};

}  // namespace

std::unique_ptr<ChatModel> local_chat_model(const Checkpoint& checkpoint, std::size_t threads) {
  return std::make_unique<LocalChatModel>(checkpoint, threads);
}

}  // namespace slipway
