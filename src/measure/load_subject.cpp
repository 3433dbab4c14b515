#include "measure/load_subject.h"

#include <nlohmann/json.hpp>

#include <random>
#include <set>

#include "base/error.h"
#include "base/event_stream.h"
#include "base/progress.h"
#include "base/quoting.h"
#include "base/url.h"
#include "measure/load_prompts.h"

namespace slipway {
namespace {

constexpr double setup_timeout_s = 30;
constexpr double reply_timeout_s = 600;

/// Null if the text is not JSON.
Json json_or_null(std::string_view text) {
  try {
    return parse_json(text, "reply");
  } catch (const Error&) {
    return nullptr;
  }
}

/// Null if the reply has another shape.
Json value_at(const Json& reply, const char* path) {
  const Json::json_pointer pointer{path};
  return reply.contains(pointer) ? reply.at(pointer) : Json{};
}

std::optional<std::size_t> count_at(const Json& reply, const char* path) {
  const Json count = value_at(reply, path);
  return count.is_number_unsigned() ? std::optional{count.get<std::size_t>()} : std::nullopt;
}

std::string refusal(const ClientResponse& response) {
  const Json message = value_at(json_or_null(response.body), "/error/message");
  const std::string text = one_line(message.is_string() ? message.get<std::string>() : response.body);
  return fmt::format("HTTP {}{}{}", response.status, text.empty() ? "" : ": ", text);
}

/// Also takes the address as it is given to OpenAI's clients, or with no scheme.
std::string root_of(const std::string& url) {
  const std::string root = url.contains("://") ? url : "http://" + url;
  if (!origin_of(root)) throw Error{Kind::bad_input, "'{}' is not a server's address, like http://127.0.0.1:8080", url};
  return server_root(root);
}

/// Times one reply, which may be a stream or one document.
class ReplyTimer {
 public:
  void take(const ClientResponse& response, std::string_view piece) {
    if (!response.header("content-type").starts_with("text/event-stream")) {
      whole_ += piece;
      return;
    }
    events_.push(piece, [&](std::string_view data) { read_event(data); });
  }

  LoadSample finish() {
    sample_.latency_s = watch_.seconds();
    if (!whole_.empty()) read(json_or_null(whole_));
    if (sample_.failure.empty() && !has_choice_) sample_.failure = "the reply holds no completion";
    if (sample_.failure.empty() && whole_.empty() && !has_ended_) sample_.failure = "the stream was cut short";
    return sample_;
  }

 private:
  void read_event(std::string_view data) {
    const Json event = json_or_null(data);
    read(event);
    const auto has_text = [&](const char* path) {
      const Json text = value_at(event, path);
      return text.is_string() && !text.get_ref<const std::string&>().empty();
    };
    const bool ends = has_text("/choices/0/finish_reason");
    has_ended_ = has_ended_ || ends || data == "[DONE]";
    if (!sample_.first_token_s && (ends || has_text("/choices/0/text") || has_text("/choices/0/delta/content"))) {
      sample_.first_token_s = watch_.seconds();
    }
  }

  void read(const Json& reply) {
    has_choice_ = has_choice_ || value_at(reply, "/choices/0").is_object();
    if (const Json error = value_at(reply, "/error/message"); error.is_string()) {
      sample_.failure = one_line(error.get<std::string>());
    }
    if (const auto count = count_at(reply, "/usage/prompt_tokens")) sample_.input_tokens = count;
    if (const auto count = count_at(reply, "/usage/completion_tokens")) sample_.output_tokens = count;
  }

  Stopwatch watch_;
  EventStream events_;
  std::string whole_;
  LoadSample sample_;
  bool has_choice_ = false;
  bool has_ended_ = false;
};

}  // namespace

LoadSubject::LoadSubject(const LoadTestOptions& options)
    : options_{options}, root_{root_of(options.url)}, seed_{std::random_device{}()} {
  if (!options.api_key.empty()) headers_["Authorization"] = bearer(options.api_key, "the API key");
  HttpClient http;
  find_model(http);
  find_tokens(http);
}

LoadSample LoadSubject::send(HttpClient& http, std::size_t index) {
  while (true) {
    const Dialect dialect{chat_only_, !refuses_ignore_eos_, !refuses_empty_stop_, options_.stream && !refuses_stream_};
    const ClientRequest request = post(dialect.chat ? "/v1/chat/completions" : "/v1/completions", body(index, dialect));
    ReplyTimer timer;
    const ClientResult result = http.send(request, std::bind_front(&ReplyTimer::take, &timer));
    if (!result) return {.failure = result.error().reason};
    if (result->succeeded()) return timer.finish();
    const auto refuses = [&](const char* field) { return result->status / 100 == 4 && result->body.contains(field); };
    if (!dialect.chat && result->status == 404) {
      chat_only_ = true;
    } else if (dialect.ignore_eos && refuses("ignore_eos")) {
      refuses_ignore_eos_ = true;
    } else if (dialect.empty_stop && refuses("stop")) {
      refuses_empty_stop_ = true;
    } else if (dialect.stream && refuses("stream")) {
      refuses_stream_ = true;
    } else {
      return {.failure = refusal(*result)};
    }
  }
}

void LoadSubject::find_model(HttpClient& http) {
  const ClientResult result =
      http.send({.url = root_ + "/v1/models", .headers = headers_, .silence_timeout_s = setup_timeout_s});
  const std::string host = origin_of(root_)->text();
  if (!result) throw Error{Kind::environment, "cannot reach {}: {}", host, result.error().reason};
  if (result->status == 401) throw Error{Kind::unauthorized, "{}: {}; give its --api-key", host, refusal(*result)};
  if (!options_.model.empty()) return;
  const Json first = value_at(json_or_null(result->body), "/data/0/id");
  if (!first.is_string()) {
    throw Error{Kind::bad_input, "{} lists no model at /v1/models (HTTP {}); check the address, or give --model", host,
                result->status};
  }
  options_.model = first.get<std::string>();
}

/// A server with llama-server's /tokenize also takes token ids, which gives prompts of exactly the length asked for.
void LoadSubject::find_tokens(HttpClient& http) {
  std::string content;
  for (const std::string_view word : filler_words()) content += word;
  ClientRequest request = post("/tokenize", {{"model", options_.model}, {"content", content}});
  request.silence_timeout_s = setup_timeout_s;
  const ClientResult result = http.send(request);
  if (!result || !result->succeeded()) return;
  std::set<std::size_t> distinct;
  for (const Json& token : value_at(json_or_null(result->body), "/tokens")) {
    if (token.is_number_unsigned()) distinct.insert(token.get<std::size_t>());
  }
  if (distinct.size() > 1) tokens_.assign(distinct.begin(), distinct.end());
}

ClientRequest LoadSubject::post(std::string_view route, const Json& content) const {
  return {"POST", fmt::format("{}{}", root_, route), headers_, dump_json(content), reply_timeout_s};
}

Json LoadSubject::prompt(std::size_t index, bool as_text) const {
  const std::size_t choices = as_text ? filler_words().size() : tokens_.size();
  std::vector<std::size_t> drawn = draw_prompt(seed_, index, options_.input_tokens, choices);
  std::string text;
  for (std::size_t& choice : drawn) {
    if (as_text) {
      text += filler_words()[choice];
    } else {
      choice = tokens_[choice];
    }
  }
  return as_text ? Json(text) : Json(drawn);
}

Json LoadSubject::body(std::size_t index, Dialect dialect) const {
  Json request{{"model", options_.model}, {"max_tokens", options_.output_tokens}};
  if (dialect.chat) {
    request["messages"].push_back({{"role", "user"}, {"content", prompt(index, true)}});
  } else {
    request["prompt"] = prompt(index, tokens_.empty());
  }
  if (dialect.ignore_eos) request["ignore_eos"] = true;
  // A server may have stop strings of its own, as a release has.
  if (dialect.empty_stop) request["stop"] = Json::array();
  if (options_.best_of > 1) request["best_of"] = options_.best_of;
  if (dialect.stream) request.update({{"stream", true}, {"stream_options", {{"include_usage", true}}}});
  return request;
}

}  // namespace slipway
