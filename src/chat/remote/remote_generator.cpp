#include "chat/remote/remote_generator.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "chat/remote/engine_request.h"
#include "chat/remote/remote_stream.h"

namespace slipway {

RemoteGenerator::RemoteGenerator(std::unique_ptr<EngineServer> server, EngineFacts facts, Tokenizer tokenizer,
                                 std::size_t max_waiting_requests)
    : server_{std::move(server)},
      facts_{std::move(facts)},
      tokenizer_{std::move(tokenizer)},
      traffic_{.max_waiting = max_waiting_requests} {}

std::unique_ptr<TextStream> RemoteGenerator::start(const Prompt& prompt, const GenerationOptions& options,
                                                   std::size_t candidates) {
  if (prompt.tokens.empty()) throw Error{Kind::bad_input, "the prompt is empty"};
  for (const Token token : prompt.tokens) check_token(token);
  for (const auto& [token, bias] : options.sampling.logit_bias) check_token(token);
  const Json shared = engine_completion_fields(facts_, tokenizer_, prompt, options);

  RemoteDecoding decoding{.stop_strings = all_stop_strings(prompt, options),
                          .drops_first_space = prompt.drops_first_space,
                          .likeliest = options.logprobs.value_or(0),
                          .prompt_tokens = prompt.tokens.size()};
  if (facts_.dialect == Dialect::llama_cpp) {
    for (const Token token : ending_tokens(tokenizer_, options)) {
      decoding.end_spellings.emplace_back(tokenizer_.piece(token));
    }
  }
  auto stream = std::make_unique<RemoteStream>(std::make_unique<EngineCalls>(*server_, traffic_), std::move(decoding));
  for (std::size_t first = 0; first < candidates;) {
    const std::size_t choices = std::min(candidates - first, facts_.most_choices);
    Json body = engine_sampling_fields(facts_, options, first);
    body.update(shared);
    if (choices > 1) body["n"] = choices;
    stream->ask(dump_json(body), choices);
    first += choices;
  }
  return stream;
}

SchedulerLoad RemoteGenerator::load() const {
  return {.waiting_requests = traffic_.waiting, .running_requests = traffic_.running};
}

std::unique_ptr<EngineCalls> RemoteGenerator::start_chat(const Json& fields, const GenerationOptions& options,
                                                         bool stream) {
  for (const auto& [token, bias] : options.sampling.logit_bias) check_token(token);
  Json body = engine_sampling_fields(facts_, options, 0);
  body.update(fields);
  if (!options.stop_strings.empty()) body["stop"] = options.stop_strings;
  if (stream) body.update({{"stream", true}, {"stream_options", {{"include_usage", true}}}});
  auto call = std::make_unique<EngineCalls>(*server_, traffic_);
  call->post("/v1/chat/completions", dump_json(body));
  return call;
}

void RemoteGenerator::check_token(Token token) const {
  if (std::cmp_greater_equal(token, tokenizer_.size())) {
    throw Error{Kind::bad_input, "token id {} is not in the vocabulary of {}", token, tokenizer_.size()};
  }
}

}  // namespace slipway
