#include "web/openai_reply.h"

#include <nlohmann/json.hpp>

#include <ctime>
#include <utility>

#include "base/format.h"
#include "base/random.h"
#include "chat/utf8_decoder.h"

namespace slipway {
namespace {

/// JSON has no infinity, so OpenAI writes this for a token that is as good as impossible.
double finite(double logprob) { return logprob > -9999 ? logprob : -9999; }

Json chat_token(const ScoredPiece& piece) {
  const std::vector<unsigned char> bytes{piece.bytes.begin(), piece.bytes.end()};
  return {{"token", piece.bytes}, {"logprob", finite(piece.logprob)}, {"bytes", bytes}};
}

Json chat_logprobs(const Choice& part) {
  Json content = Json::array();
  for (const GeneratedToken& token : part.tokens) {
    Json entry = chat_token(token.sampled);
    Json& likeliest = entry["top_logprobs"] = Json::array();
    for (const ScoredPiece& other : token.likeliest) likeliest.push_back(chat_token(other));
    content.push_back(std::move(entry));
  }
  return {{"content", std::move(content)}, {"refusal", nullptr}};
}

/// The older form uses spellings as keys, so parts of characters must not all become U+FFFD.
std::string distinct_spelling(const ScoredPiece& piece) {
  if (is_valid_utf8(piece.bytes)) return piece.bytes;
  std::string spelling = "bytes:";
  for (const unsigned char byte : piece.bytes) spelling += fmt::format("\\x{:02x}", byte);
  return spelling;
}

Json completion_logprobs(const Choice& part) {
  Json columns;
  for (const GeneratedToken& token : part.tokens) {
    Json likeliest = Json::object();
    for (const ScoredPiece& other : token.likeliest) likeliest.emplace(distinct_spelling(other), finite(other.logprob));
    likeliest.emplace(distinct_spelling(token.sampled), finite(token.sampled.logprob));
    columns["tokens"].push_back(distinct_spelling(token.sampled));
    columns["token_logprobs"].push_back(finite(token.sampled.logprob));
    columns["top_logprobs"].push_back(std::move(likeliest));
    columns["text_offset"].push_back(token.text_offset);
  }
  return columns;
}

Json finish_reason(Ending ending) {
  if (ending == Ending::none) return nullptr;
  return ending == Ending::stop ? "stop" : "length";
}

std::string_view ranking_name(const CompletionRequest& request) {
  if (!request.needs_rewards()) return {};
  return request.rewards ? "reward_model" : "mean_logprob";
}

void add_candidates(Json& document, const Reply& reply) {
  for (const Candidate& candidate : reply.candidates) {
    document["candidates"].push_back({{"text", candidate.text}, {"reward", finite(candidate.reward)}});
  }
}

}  // namespace

ReplyWriter::ReplyWriter(const OpenAiRequest& request, const ServedModel& model)
    : chat_{request.protocol == Protocol::chat},
      logprobs_{request.completion.options.logprobs.has_value()},
      stream_{request.stream},
      stream_usage_{request.stream_usage},
      reports_cached_tokens_{model.reports_cached_tokens},
      ranked_by_{ranking_name(request.completion)},
      model_name_{model.name},
      id_{(chat_ ? "chatcmpl-" : "cmpl-") + random_hex(12)},
      created_{std::time(nullptr)},
      begun_(request.completion.prompts.size() * request.completion.choices) {}

std::string ReplyWriter::whole(const Reply& reply) const {
  Json choices = Json::array();
  for (const Choice& one : reply.choices) choices.push_back(choice(one));
  Json document = envelope(std::move(choices));
  document["usage"] = usage(reply.usage);
  add_candidates(document, reply);
  return dump_json(document);
}

std::string ReplyWriter::events(const Choice& part) {
  const auto event = [&](Json one) { return server_sent_event(dump_json(envelope(Json::array({std::move(one)})))); };
  std::string text;
  if (chat_ && !begun_.at(part.index)) {
    begun_[part.index] = true;
    Json opening = choice({.index = part.index});
    opening["delta"] = {{"role", "assistant"}, {"content", ""}};
    text = event(std::move(opening));
  }
  if (!part.text.empty() || part.ending != Ending::none || logprobs_) text += event(choice(part));
  return text;
}

std::string ReplyWriter::last_events(const Reply& reply) const {
  std::string text;
  // Only on request, since many clients expect a choice in every event.
  if (stream_usage_ || !reply.candidates.empty()) {
    Json document = envelope(Json::array());
    if (stream_usage_) document["usage"] = usage(reply.usage);
    add_candidates(document, reply);
    text = server_sent_event(dump_json(document));
  }
  return text + server_sent_event("[DONE]");
}

Json ReplyWriter::envelope(Json choices) const {
  const char* chat_object = stream_ ? "chat.completion.chunk" : "chat.completion";
  Json document{{"id", id_},
                {"object", chat_ ? chat_object : "text_completion"},
                {"created", created_},
                {"model", model_name_},
                {"choices", std::move(choices)}};
  if (stream_usage_) document["usage"] = nullptr;
  if (!ranked_by_.empty()) document["ranked_by"] = ranked_by_;
  return document;
}

Json ReplyWriter::usage(const Usage& counts) const {
  Json written{{"prompt_tokens", counts.prompt_tokens},
               {"completion_tokens", counts.generated_tokens},
               {"total_tokens", counts.prompt_tokens + counts.generated_tokens}};
  if (reports_cached_tokens_) written["prompt_tokens_details"]["cached_tokens"] = counts.cached_tokens;
  return written;
}

Json ReplyWriter::choice(const Choice& part) const {
  Json one{{"index", part.index}};
  if (!chat_) {
    one["text"] = part.text;
  } else if (stream_) {
    one["delta"]["content"] = part.text;
  } else {
    one["message"] = {{"role", "assistant"}, {"content", part.text}, {"refusal", nullptr}};
  }
  Json& logprobs = one["logprobs"];
  if (logprobs_ && !part.tokens.empty()) logprobs = chat_ ? chat_logprobs(part) : completion_logprobs(part);
  one["finish_reason"] = finish_reason(part.ending);
  return one;
}

std::string server_sent_event(std::string_view data) { return fmt::format("data: {}\n\n", data); }

}  // namespace slipway
