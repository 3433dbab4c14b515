#include "web/model_routes.h"

#include <nlohmann/json.hpp>

#include <ctime>
#include <utility>

#include "base/error.h"
#include "web/api_key.h"
#include "web/completion_response.h"
#include "web/conversation_request.h"
#include "web/relayed_chat.h"
#include "web/unsupported_fields.h"

namespace slipway {

struct ModelRoutes::Call {
  const HttpRequest& request;
  Field body;
  std::shared_ptr<RequestRecord> record;
};

struct ModelRoutes::Route {
  std::string_view method;
  std::string_view path;  ///< One that ends in a slash stands for all that start with it.
  HttpResponse (ModelRoutes::*handle)(const Call&);
};

ModelRoutes::ModelRoutes(ServedModel model, std::string api_key, std::size_t max_waiting_for_rewards)
    : model_{std::move(model)},
      api_key_{std::move(api_key)},
      created_{std::time(nullptr)},
      reward_queue_{max_waiting_for_rewards} {}

const ModelRoutes::Route* ModelRoutes::find_route(std::string_view path) {
  static constexpr Route routes[] = {
      {"GET", "/health", &ModelRoutes::health},
      {"GET", "/metrics", &ModelRoutes::metrics},
      {"GET", "/v1/models", &ModelRoutes::models},
      {"GET", "/v1/models/", &ModelRoutes::model},
      {"POST", "/v1/completions", &ModelRoutes::complete<Protocol::completion>},
      {"POST", "/v1/chat/completions", &ModelRoutes::complete<Protocol::chat>},
      {"POST", "/tokenize", &ModelRoutes::tokenize},
      {"POST", "/apply-template", &ModelRoutes::apply_template},
  };
  for (const Route& route : routes) {
    if (route.path.ends_with('/') ? path.starts_with(route.path) : path == route.path) return &route;
  }
  return nullptr;
}

HttpResponse ModelRoutes::answer(const HttpRequest& request) {
  const Route* route = find_route(request.path);
  const auto record = std::make_shared<RequestRecord>(metrics_, route != nullptr ? route->path : "other");
  HttpResponse response;
  try {
    response = dispatch(route, request, record);
  } catch (const std::exception&) {
    response = current_error_response();
  }
  if (!response.stream) record->set_status(response.status);
  return response;
}

HttpResponse ModelRoutes::dispatch(const Route* route, const HttpRequest& request,
                                   const std::shared_ptr<RequestRecord>& record) {
  if (request.path != "/health") check_api_key(api_key_, request.authorization);
  if (route == nullptr) {
    throw Error{Kind::not_found, "there is no route {}; OpenAI's are under /v1, such as POST /v1/chat/completions",
                request.path};
  }
  if (request.method != route->method) {
    return error_response(405, fmt::format("{} takes {}, not {}", request.path, route->method, request.method));
  }
  Json body = Json::object();
  if (route->method == "POST") {
    const std::optional<std::string> text = request.read_body();
    if (!text) return error_response(413, fmt::format("the body is larger than {}", format_bytes(max_body_bytes)));
    body = parse_json(*text, "the body");
  }
  return (this->*route->handle)({request, Field{"", std::make_shared<const Json>(std::move(body))}, record});
}

HttpResponse ModelRoutes::health(const Call& /*call*/) {
  if (!can_answer()) return error_response(503, "the engine does not answer");
  return {.body = dump_json({{"status", "ok"}})};
}

HttpResponse ModelRoutes::metrics(const Call& /*call*/) {
  return {.content_type = "text/plain; version=0.0.4; charset=utf-8",
          .body = metrics_.text(model_.generator.load(), reward_queue_.waiting())};
}

HttpResponse ModelRoutes::models(const Call& /*call*/) {
  return {.body =
              dump_json({{"object", "list"}, {"data", can_answer() ? Json::array({model_json()}) : Json::array()}})};
}

HttpResponse ModelRoutes::model(const Call& call) {
  if (call.request.path != "/v1/models/" + model_.name) {
    throw Error{Kind::not_found, "there is no such model; this server has '{}'", model_.name};
  }
  return {.body = dump_json(model_json())};
}

HttpResponse ModelRoutes::tokenize(const Call& call) {
  if (call.body["with_pieces"].flag(false)) call.body["with_pieces"].must_be("false");
  const Tokenizer& tokenizer = model_.prompts.tokenizer();
  const TextPiece text{.text = call.body["content"].text(), .literal = !call.body["parse_special"].flag(true)};
  std::vector<Token> tokens = tokenizer.encode(MarkedText{text});
  if (call.body["add_special"].flag(false)) tokens = tokenizer.with_special_tokens(std::move(tokens));
  return {.body = dump_json({{"tokens", tokens}})};
}

HttpResponse ModelRoutes::apply_template(const Call& call) {
  const GenerationOptions options = read_generation_options(Protocol::chat, call.body, model_.defaults);
  const TokenLimit limit = read_input_limit(call.body, options, model_);
  return {.body = dump_json({{"prompt", model_.prompts.text(read_conversation(call.body), limit)}})};
}

template <Protocol Form>
HttpResponse ModelRoutes::complete(const Call& call) {
  constexpr bool is_chat = Form == Protocol::chat;
  const bool can_relay = is_chat && model_.remote != nullptr;
  const bool can_constrain = model_.remote != nullptr && model_.remote->constrains_completions();
  refuse_unsupported_fields(call.body, {.memory = is_chat,
                                        .tools = can_relay && offers_tools(call.body),
                                        .response_format = can_relay || can_constrain});
  OpenAiRequest request = read_openai_settings(Form, call.body, model_);
  if (can_relay && (offers_tools(call.body) || (request.completion.options.response_format && !can_constrain))) {
    return relayed_chat_response(request, call.body, model_, call.request, call.record);
  }
  add_prompts(request, call.body, model_);
  if (model_.rewards && request.completion.needs_rewards()) request.completion.rewards = queued_rewards(call);
  return completion_response(std::move(request), model_, call.request, call.record);
}

Rewards ModelRoutes::queued_rewards(const Call& call) {
  reward_queue_.check_room();
  return [this, throw_if_abandoned = call.request.throw_if_abandoned](const Prompt& prompt,
                                                                      std::span<const std::string> candidates) {
    const Stopwatch scoring;
    std::vector<double> rewards;
    reward_queue_.run([&] { rewards = model_.rewards(prompt, candidates); }, throw_if_abandoned);
    metrics_.count_scoring(scoring.seconds());
    return rewards;
  };
}

bool ModelRoutes::can_answer() const { return model_.remote == nullptr || model_.remote->is_up(); }

Json ModelRoutes::model_json() const {
  return {{"id", model_.name},
          {"object", "model"},
          {"created", created_},
          {"owned_by", "slipway"},
          {"max_model_len", model_.generator.context_length()}};
}

}  // namespace slipway
