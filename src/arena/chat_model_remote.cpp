#include <nlohmann/json.hpp>

#include <algorithm>
#include <cctype>
#include <set>
#include <utility>

#include "arena/chat_model.h"
#include "arena/labels.h"
#include "base/environment.h"
#include "base/error.h"
#include "base/error_context.h"
#include "base/field.h"
#include "base/http_client.h"
#include "base/quoting.h"
#include "base/url.h"
#include "base/wait.h"

namespace slipway {
namespace {

constexpr double judge_timeout_s = 300;
constexpr int judge_attempts = 4;
constexpr std::size_t verdict_tokens = 24;
constexpr std::size_t reasoning_tokens = 4096;
constexpr std::string_view thought_start = "<think>";
constexpr std::string_view thought_end = "</think>";

/// Where the routes are, whether the address names the server, its API or the chat route itself.
std::string judge_api_root(const std::string& url) {
  std::string root = url.substr(0, url.find('#'));
  while (root.ends_with('/')) root.pop_back();
  constexpr std::string_view route = "/chat/completions";
  if (root.ends_with(route)) return root.substr(0, root.size() - route.size());
  return root.contains("/v1/") || root.ends_with("/v1") ? root : root + "/v1";
}

class RemoteChatModel final : public ChatModel {
 public:
  explicit RemoteChatModel(const std::string& url)
      : root_{judge_api_root(url)}, key_{environment_value({judge_key_variable})} {
    if (const std::size_t mark = url.find('#'); mark != std::string::npos) {
      model_ = url.substr(mark + 1);
    } else if (const ClientResponse listing = send({.url = root_ + "/models"}); listing.succeeded()) {
      const Json first = Json::parse(listing.body, nullptr, false);
      const Json::json_pointer id{"/data/0/id"};
      if (first.contains(id) && first[id].is_string()) model_ = first[id].get<std::string>();
    }
  }

  std::optional<std::size_t> choose(const std::string& question, const std::vector<std::string>& answers) override {
    std::string reply = ask(question, verdict_tokens);
    // A model that reasons first has not come to its answer yet.
    if (reply.empty() || (reply.contains(thought_start) && !reply.contains(thought_end))) {
      reply = ask(question, reasoning_tokens);
    }
    return answer_in(reply, answers);
  }

 private:
  std::string ask(const std::string& question, std::size_t max_tokens) {
    const Json body{{"model", model_},
                    {"messages", Json::array({{{"role", "user"}, {"content", question}}})},
                    {"temperature", 0},
                    {"max_tokens", max_tokens}};
    const ClientResponse response = send({"POST", root_ + "/chat/completions", {}, dump_json(body)});
    if (!response.succeeded()) throw refusal(response);
    return within(fmt::format("the judge at {}", root_),
                  [&] { return chat_reply_text(parse_json(response.body, "the reply")); });
  }

  ClientResponse send(ClientRequest request) {
    request.headers["Content-Type"] = "application/json";
    if (key_) request.headers["Authorization"] = bearer(*key_, judge_key_variable);
    request.silence_timeout_s = judge_timeout_s;
    for (int attempt = 1;; ++attempt) {
      const ClientResult result = http_.send(request);
      const bool may_pass =
          result ? result->status == 429 || (result->status >= 500 && result->status != 501) : result.error().transient;
      if (may_pass && attempt < judge_attempts) {
        sleep_unless_interrupted(0.25 * attempt * attempt);
      } else if (result) {
        return *result;
      } else {
        throw Error{Kind::environment, "cannot reach the judge at {}: {}", root_, result.error().reason};
      }
    }
  }

  Error refusal(const ClientResponse& response) const {
    if (response.status == 401 || response.status == 403) {
      return {Kind::unauthorized, "the judge at {} answers HTTP {}; start the platform with its key in {}", root_,
              response.status, judge_key_variable};
    }
    // Some servers quote the request in an error.
    const std::string said = key_ && response.body.contains(*key_) ? "" : one_line(response.body);
    const Kind kind = response.status == 400 ? Kind::bad_input : Kind::environment;
    return {kind, "the judge at {} answers HTTP {} {}", root_, response.status, said};
  }

  std::string root_;
  std::optional<std::string> key_;
  std::string model_ = "default";
  HttpClient http_;
};

bool is_word_letter(unsigned char letter) { return std::isalnum(letter) != 0 || letter >= 0x80 || letter == '\''; }

}  // namespace

bool is_judge_url(std::string_view judge) { return judge.starts_with("http://") || judge.starts_with("https://"); }

void check_judge_url(const std::string& url) {
  const std::string address = url.substr(0, url.find('#'));
  const std::size_t host = address.find("//") + 2;
  if (address.substr(host, address.find('/', host) - host).contains('@') || address.contains('?')) {
    throw Error{Kind::bad_input,
                "the judge's address is kept in the ledger, so it may have no password or query; put a key in {}",
                judge_key_variable};
  }
  if (!origin_of(address)) {
    throw Error{Kind::bad_input, "the judge '{}' is not an address like http://127.0.0.1:8081", one_line(url)};
  }
}

std::unique_ptr<ChatModel> remote_chat_model(const std::string& url) {
  check_judge_url(url);
  return std::make_unique<RemoteChatModel>(url);
}

std::string chat_reply_text(Json completion) {
  const Field choices = Field{"the reply", std::make_shared<const Json>(std::move(completion))}["choices"];
  if (choices.items().empty()) choices.must_be("a list with a reply");
  const Field content = choices.items().front()["message"]["content"];
  return content ? content.text() : "";
}

std::optional<std::size_t> answer_in(std::string_view reply, const std::vector<std::string>& answers) {
  if (const std::size_t end = reply.rfind(thought_end); end != std::string_view::npos) {
    reply.remove_prefix(end + thought_end.size());
  } else if (reply.contains(thought_start)) {
    return std::nullopt;
  }
  std::set<std::size_t> mentioned;
  std::size_t words = 0;
  for (auto start = std::ranges::find_if(reply, is_word_letter); start != reply.end(); ++words) {
    const auto end = std::find_if_not(start, reply.end(), is_word_letter);
    const std::string_view word{start, end};
    const bool opens_alone = words == 0 && (end == reply.end() || *end != ' ');
    for (std::size_t i = 0; i < answers.size(); ++i) {
      // Within a sentence, "a" is not the answer A.
      const bool exact = word.size() == 1 && !opens_alone;
      if (exact ? word != answers[i] : label_key(word) != label_key(answers[i])) continue;
      if (opens_alone) return i;
      mentioned.insert(i);
    }
    start = std::find_if(end, reply.end(), is_word_letter);
  }
  return mentioned.size() == 1 ? std::optional{*mentioned.begin()} : std::nullopt;
}

}  // namespace slipway
