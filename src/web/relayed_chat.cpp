#include "web/relayed_chat.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "chat/remote/engine_reply.h"
#include "chat/token_text.h"
#include "web/completion_response.h"
#include "web/conversation_request.h"
#include "web/openai_reply.h"

namespace slipway {
namespace {

Json relayed_fields(const OpenAiRequest& request, const Field& body, const ServedModel& model) {
  const CompletionRequest& completion = request.completion;
  const std::string_view cause = offers_tools(body) ? "tools" : "response_format";
  if (completion.return_candidates || (body["best_of"] && completion.is_ranked())) {
    throw Error{Kind::bad_input,
                "this engine cannot rank replies with '{}'; leave out 'best_of' and 'return_candidates'", cause};
  }
  const TokenLimit limit = read_input_limit(body, completion.options, model);
  Json fields{{"messages", *model.prompts.for_template(read_conversation(body), limit).messages}};
  for (const std::string_view name :
       {"tools", "tool_choice", "parallel_tool_calls", "response_format", "chat_template_kwargs",
        "add_generation_prompt", "n", "logprobs", "top_logprobs"}) {
    if (body[name]) fields[name] = body[name].json();
  }
  const Tokenizer& tokenizer = model.prompts.tokenizer();
  if (const std::vector<Token> spelled = spelled_special_tokens(tokenizer, dump_json(fields)); !spelled.empty()) {
    throw Error{Kind::bad_input,
                "with '{}' the engine writes the prompt itself, and would read {} in this request as a special token; "
                "leave out one or the other",
                cause, json_quoted(tokenizer.piece(spelled.front()))};
  }
  return fields;
}

/// The documents of the engine's reply, under the model's own name.
class RelayedReply {
 public:
  RelayedReply(std::unique_ptr<EngineCalls> call, std::string model_name, const HttpRequest& http,
               std::shared_ptr<RequestRecord> record)
      : call_{std::move(call)},
        model_name_{std::move(model_name)},
        throw_if_abandoned_{http.throw_if_abandoned},
        record_{std::move(record)} {}

  /// Null at the end.
  Json next() {
    std::optional<EngineEvent> event;
    while (!event) {
      throw_if_abandoned_();
      event = call_->next(std::chrono::milliseconds{50});
    }
    if (event->failure) std::rethrow_exception(event->failure);
    if (!event->document) return nullptr;
    if (const std::optional<Usage> told = reported_usage(*event->document)) {
      usage_ = {std::max(usage_.prompt_tokens, told->prompt_tokens),
                std::max(usage_.generated_tokens, told->generated_tokens),
                std::max(usage_.cached_tokens, told->cached_tokens)};
      record_->set_usage(usage_);
    }
    Json document = event->document->json();
    document["model"] = model_name_;
    return document;
  }

 private:
  std::unique_ptr<EngineCalls> call_;
  std::string model_name_;
  std::function<void()> throw_if_abandoned_;
  std::shared_ptr<RequestRecord> record_;
  Usage usage_;
};

}  // namespace

HttpResponse relayed_chat_response(const OpenAiRequest& request, const Field& body, const ServedModel& model,
                                   const HttpRequest& http, const std::shared_ptr<RequestRecord>& record) {
  const auto reply = std::make_shared<RelayedReply>(
      model.remote->start_chat(relayed_fields(request, body, model), request.completion.options, request.stream),
      model.name, http, record);
  // Waiting for it gives a refusal its own status, even in a stream.
  const Json first = reply->next();
  if (first.is_null()) throw Error{Kind::environment, "the engine's reply is empty"};
  if (!request.stream) return {.body = dump_json(first)};

  const auto send_events = [reply, first, wants_usage = request.stream_usage](const HttpResponse::Send& send) {
    for (Json event = first; !event.is_null(); event = reply->next()) {
      if (wants_usage || !event["choices"].empty()) send(server_sent_event(dump_json(event)));
    }
    send(server_sent_event("[DONE]"));
  };
  return event_response(send_events, record);
}

}  // namespace slipway
