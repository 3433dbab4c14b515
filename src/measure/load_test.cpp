#include "measure/load_test.h"

#include <nlohmann/json.hpp>
#include <sys/resource.h>

#include <atomic>
#include <random>
#include <set>

#include "base/error.h"
#include "base/http_client.h"
#include "base/progress.h"
#include "base/quoting.h"
#include "base/thread_pool.h"
#include "base/url.h"
#include "measure/load_prompts.h"

namespace slipway {
namespace {

constexpr double setup_timeout_s = 30;
constexpr double reply_timeout_s = 600;

struct Outcome {
  std::string failure;  ///< Empty if it succeeded.
  double latency_s = 0;
  std::optional<std::size_t> input_tokens;
  std::optional<std::size_t> output_tokens;
};

/// Null if the body is not JSON.
Json body_of(const ClientResponse& response) {
  try {
    return parse_json(response.body, "reply");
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
  const Json message = value_at(body_of(response), "/error/message");
  const std::string text = one_line(message.is_string() ? message.get<std::string>() : response.body);
  return fmt::format("HTTP {}{}{}", response.status, text.empty() ? "" : ": ", text);
}

/// Also takes the address as it is given to OpenAI's clients, or with no scheme.
std::string root_of(const std::string& url) {
  std::string root = url.contains("://") ? url : "http://" + url;
  if (!origin_of(root)) throw Error{Kind::bad_input, "'{}' is not a server's address, like http://127.0.0.1:8080", url};
  while (root.ends_with('/')) root.pop_back();
  if (root.ends_with("/v1")) root.resize(root.size() - 3);
  return root;
}

/// The server under test, and what has been learned of its dialect. send() is safe to call from many threads.
class Subject {
 public:
  explicit Subject(const LoadTestOptions& options) : options_{options}, root_{root_of(options.url)} {
    if (!options.api_key.empty()) headers_["Authorization"] = bearer(options.api_key, "the API key");
    HttpClient http;
    find_model(http);
    find_tokens(http);
  }

  const std::string& model() const { return options_.model; }

  Outcome send(HttpClient& http, std::size_t index) {
    while (true) {
      const bool chat = chat_only_;
      const bool plain = refuses_ignore_eos_;
      const ClientRequest request = post(chat ? "/v1/chat/completions" : "/v1/completions", body(index, chat, plain));
      const Stopwatch watch;
      const ClientResult result = http.send(request);
      const double latency_s = watch.seconds();
      if (!result) return {.failure = result.error().reason};
      if (result->succeeded()) return read_reply(body_of(*result), latency_s);
      if (!chat && result->status == 404) {
        chat_only_ = true;
      } else if (!plain && result->status / 100 == 4 && result->body.contains("ignore_eos")) {
        refuses_ignore_eos_ = true;
      } else {
        return {.failure = refusal(*result)};
      }
    }
  }

 private:
  void find_model(HttpClient& http) {
    const ClientResult result =
        http.send({.url = root_ + "/v1/models", .headers = headers_, .silence_timeout_s = setup_timeout_s});
    const std::string host = origin_of(root_)->text();
    if (!result) throw Error{Kind::environment, "cannot reach {}: {}", host, result.error().reason};
    if (result->status == 401) throw Error{Kind::unauthorized, "{}: {}; give its --api-key", host, refusal(*result)};
    if (!options_.model.empty()) return;
    const Json first = value_at(body_of(*result), "/data/0/id");
    if (!first.is_string()) {
      throw Error{Kind::bad_input, "{} lists no model at /v1/models (HTTP {}); check the address, or give --model",
                  host, result->status};
    }
    options_.model = first.get<std::string>();
  }

  /// A server with llama-server's /tokenize also takes token ids, which gives prompts of exactly the length asked for.
  void find_tokens(HttpClient& http) {
    std::string content;
    for (const std::string_view word : filler_words()) content += word;
    ClientRequest request = post("/tokenize", {{"model", options_.model}, {"content", content}});
    request.silence_timeout_s = setup_timeout_s;
    const ClientResult result = http.send(request);
    if (!result || !result->succeeded()) return;
    std::set<std::size_t> distinct;
    for (const Json& token : value_at(body_of(*result), "/tokens")) {
      if (token.is_number_unsigned()) distinct.insert(token.get<std::size_t>());
    }
    if (distinct.size() > 1) tokens_.assign(distinct.begin(), distinct.end());
  }

  ClientRequest post(std::string_view route, const Json& content) const {
    return {"POST", fmt::format("{}{}", root_, route), headers_, dump_json(content), reply_timeout_s};
  }

  Json prompt(std::size_t index, bool as_text) const {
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

  Json body(std::size_t index, bool chat, bool plain) const {
    Json request{{"model", options_.model}, {"max_tokens", options_.output_tokens}};
    if (chat) {
      request["messages"].push_back({{"role", "user"}, {"content", prompt(index, true)}});
    } else {
      request["prompt"] = prompt(index, tokens_.empty());
    }
    if (!plain) request["ignore_eos"] = true;
    if (options_.best_of > 1) request["best_of"] = options_.best_of;
    return request;
  }

  static Outcome read_reply(const Json& reply, double latency_s) {
    if (!value_at(reply, "/choices/0").is_object()) return {.failure = "the reply holds no completion"};
    return {.latency_s = latency_s,
            .input_tokens = count_at(reply, "/usage/prompt_tokens"),
            .output_tokens = count_at(reply, "/usage/completion_tokens")};
  }

  LoadTestOptions options_;
  std::string root_;
  ClientHeaders headers_{{"Content-Type", "application/json"}};
  std::vector<std::size_t> tokens_;
  std::uint64_t seed_ = std::random_device{}();
  std::atomic<bool> chat_only_{false};
  std::atomic<bool> refuses_ignore_eos_{false};
};

/// A sender holds a socket and some descriptors of libcurl's own. Running out would look like the server's failure.
void allow_open_files(std::size_t senders) {
  const rlim_t needed = 4 * senders + 32;
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur >= needed) return;
  limit.rlim_cur = needed;
  if (::setrlimit(RLIMIT_NOFILE, &limit) != 0) {
    throw Error{Kind::environment,
                "{} requests at a time need {} open files, but the limit is {}; lower --concurrency or raise ulimit -n",
                senders, needed, limit.rlim_max};
  }
}

void add_to(std::optional<std::size_t>& total, std::optional<std::size_t> count) {
  total = total && count ? std::optional{*total + *count} : std::nullopt;
}

void tally(std::span<const Outcome> outcomes, LoadTestResult& result) {
  for (const Outcome& outcome : outcomes) {
    if (!outcome.failure.empty()) {
      ++result.failures[outcome.failure];
      continue;
    }
    if (result.latencies_s.empty()) result.input_tokens = result.output_tokens = 0;
    result.latencies_s.push_back(outcome.latency_s);
    add_to(result.input_tokens, outcome.input_tokens);
    add_to(result.output_tokens, outcome.output_tokens);
  }
}

}  // namespace

LoadTestResult run_load_test(const LoadTestOptions& options) {
  Subject subject{options};
  LoadTestResult result{.model = subject.model(),
                        .requests = options.requests,
                        .concurrency = std::min(options.concurrency, options.requests)};
  allow_open_files(result.concurrency);
  std::vector<Outcome> outcomes(options.requests);
  {
    Progress progress{"requests", options.requests, Progress::Unit::steps};
    ThreadPool users{result.concurrency};
    std::atomic<std::size_t> next{0};
    const Stopwatch watch;
    users.for_each(users.size(), [&](std::size_t /*user*/) {
      HttpClient http;
      for (std::size_t index = next++; index < outcomes.size(); index = next++) {
        outcomes[index] = subject.send(http, index);
        progress.advance();
      }
    });
    result.seconds = watch.seconds();
  }
  tally(outcomes, result);
  const std::size_t asked = options.output_tokens * options.best_of * result.latencies_s.size();
  if (result.output_tokens.value_or(asked) < asked) {
    log_info("  the server counted {} of the {} output tokens asked for, so it may ignore best_of or ignore_eos",
             format_count(*result.output_tokens), format_count(asked));
  }
  return result;
}

}  // namespace slipway
