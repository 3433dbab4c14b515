#include "chat/conversation_fit.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <ranges>
#include <utility>

#include "text/tokenizer/unicode.h"

namespace slipway {
namespace {

using Messages = Json::array_t;

/// The largest count up to `most` that `fits`, or 0. It tries none above twice the answer, so that the work follows
/// what is kept and not what is cut.
std::size_t largest_that_fits(std::size_t most, const std::function<bool(std::size_t)>& fits) {
  std::size_t good = 0;
  std::size_t bad = most + 1;
  while (good + 1 < bad) {
    const std::size_t count = std::min(2 * good + 1, good + (bad - good) / 2);
    (fits(count) ? good : bad) = count;
  }
  return good;
}

std::size_t content_bytes(const Messages& messages) {
  std::size_t bytes = 0;
  for (const Json& message : messages) bytes += message_text(message).size();
  return bytes;
}

bool is_inside_character(std::string_view text, std::size_t at) {
  return at < text.size() && tokenizer::continues_character(text[at]);
}

Messages with_first_bytes(Messages messages, std::size_t bytes) {
  for (Json& message : messages) {
    const std::string_view text = message_text(message);
    std::size_t end = std::min(bytes, text.size());
    bytes -= end;
    while (end > 0 && is_inside_character(text, end)) --end;
    if (end < text.size()) message["content"] = std::string{text.substr(0, end)};
  }
  return messages;
}

Messages with_last_bytes(Messages messages, std::size_t bytes) {
  for (Json& message : std::views::reverse(messages)) {
    const std::string_view text = message_text(message);
    std::size_t begin = text.size() - std::min(bytes, text.size());
    bytes -= text.size() - begin;
    while (is_inside_character(text, begin)) ++begin;
    if (begin > 0) message["content"] = std::string{text.substr(begin)};
  }
  return messages;
}

/// Takes up to `excess` tokens off the end, but leaves `floor`.
Messages shortened_system(const Messages& system, std::size_t excess, std::size_t floor, const Tokenizer& tokenizer) {
  const auto count = [&](const Messages& messages) {
    std::size_t tokens = 0;
    for (const Json& message : messages) {
      tokens += tokenizer.encode(MarkedText{{.text = std::string{message_text(message)}, .literal = true}}).size();
    }
    return tokens;
  };
  const std::size_t whole = count(system);
  if (whole <= floor) return system;
  const std::size_t allowed = whole - std::min(excess, whole - floor);
  const auto fits = [&](std::size_t bytes) { return count(with_first_bytes(system, bytes)) <= allowed; };
  return with_first_bytes(system, largest_that_fits(content_bytes(system), fits));
}

}  // namespace

Conversation fit_conversation(Conversation conversation, std::size_t max_tokens, const Tokenizer& tokenizer,
                              const PromptLength& length) {
  const std::size_t whole = length(conversation);
  if (whole <= max_tokens) return conversation;
  const auto& messages = conversation.messages->get_ref<const Messages&>();
  auto body = std::ranges::find_if(messages, [](const Json& message) { return message.at("role") != "system"; });
  if (body == messages.end()) body = messages.begin();
  const Messages system = shortened_system({messages.begin(), body}, whole - max_tokens, max_tokens / 2, tokenizer);

  const auto with_history = [&](const Messages& history) {
    Messages all = system;
    all.insert(all.end(), history.begin(), history.end());
    Conversation cut = conversation;
    cut.messages = std::make_shared<const Json>(std::move(all));
    return cut;
  };
  const auto fits = [&](const Messages& history) { return length(with_history(history)) <= max_tokens; };

  std::vector<Messages::const_iterator> starts;  // Newest first.
  for (auto at = messages.end(); at != body;) {
    --at;
    if (at == body || at->at("role") == "user") starts.push_back(at);
  }
  const auto newest = [&](std::size_t exchanges) { return Messages{starts[exchanges - 1], messages.end()}; };
  const std::size_t kept = largest_that_fits(starts.size(), [&](std::size_t count) { return fits(newest(count)); });
  if (kept > 0) return with_history(newest(kept));

  const Messages last = newest(1);
  const std::size_t bytes =
      largest_that_fits(content_bytes(last), [&](std::size_t count) { return fits(with_last_bytes(last, count)); });
  return with_history(bytes > 0 ? with_last_bytes(last, bytes) : last);
}

}  // namespace slipway
