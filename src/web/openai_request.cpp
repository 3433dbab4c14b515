#include "web/openai_request.h"

#include <nlohmann/json.hpp>

#include <charconv>
#include <limits>
#include <random>

#include "base/error.h"
#include "web/conversation_request.h"
#include "web/unsupported_fields.h"

namespace slipway {
namespace {

constexpr std::int64_t largest = std::numeric_limits<Token>::max();
constexpr std::size_t max_candidates = 128;
constexpr std::size_t max_logprobs = 20;
constexpr std::size_t max_stop_strings = 64;
constexpr std::size_t max_stop_bytes = 1000;
constexpr std::size_t max_prompt_tokens = 1 << 20;
constexpr std::size_t max_biases = 10'000;
constexpr std::size_t default_completion_tokens = 16;

std::uint64_t read_seed(const Field& seed) {
  if (!seed) {
    std::random_device entropy;
    return std::uniform_int_distribution<std::uint64_t>{}(entropy);
  }
  if (!seed.json().is_number_integer()) seed.must_be("a whole number of at most 64 bits");
  return seed.json().get<std::uint64_t>();
}

std::vector<std::pair<Token, float>> read_logit_bias(const Field& field) {
  std::vector<std::pair<Token, float>> biases;
  for (const Field& bias : field.members(max_biases)) {
    const std::string_view key = bias.key();
    Token token = 0;
    const auto [end, status] = std::from_chars(key.data(), key.data() + key.size(), token);
    if (status != std::errc{} || end != key.data() + key.size() || token < 0) {
      bias.fail("must have a token id as its key, as /tokenize gives them");
    }
    biases.emplace_back(token, bias.number(-100, 100, 0));
  }
  return biases;
}

SamplingOptions read_sampling(const Field& body) {
  SamplingOptions sampling;
  sampling.temperature = body["temperature"].number(0, 100, 1);
  sampling.top_k = std::max<std::int64_t>(body["top_k"].optional_integer(-1, largest).value_or(0), 0);
  sampling.top_p = body["top_p"].number(0, 1, 1);
  sampling.min_p = body["min_p"].number(0, 1, 0);
  sampling.presence_penalty = body["presence_penalty"].number(-2, 2, 0);
  sampling.frequency_penalty = body["frequency_penalty"].number(-2, 2, 0);
  sampling.logit_bias = read_logit_bias(body["logit_bias"]);
  sampling.seed = read_seed(body["seed"]);
  return sampling;
}

std::vector<std::string> read_stop_strings(const Field& field) {
  if (!field) return {};
  std::vector<std::string> stops;
  for (const Field& stop : field.is_list() ? field.items(max_stop_strings) : std::vector{field}) {
    stops.push_back(stop.text());
    if (stops.back().empty() || stops.back().size() > max_stop_bytes) {
      stop.must_be(fmt::format("a string of 1 to {} bytes", max_stop_bytes));
    }
  }
  return stops;
}

std::optional<std::size_t> read_logprobs(Protocol protocol, const Field& body) {
  const std::optional<std::size_t> top = body["top_logprobs"].optional_integer(0, max_logprobs);
  if (protocol == Protocol::chat && body["logprobs"].flag(false)) return top.value_or(0);
  if (top.value_or(0) > 0) throw Error{Kind::bad_input, "'top_logprobs' needs a chat request with \"logprobs\": true"};
  return protocol == Protocol::chat ? std::nullopt : body["logprobs"].optional_integer(0, max_logprobs);
}

GenerationOptions read_options(Protocol protocol, const Field& body) {
  GenerationOptions options{.max_tokens = body["max_tokens"].optional_integer(1, largest),
                            .sampling = read_sampling(body),
                            .stop_strings = read_stop_strings(body["stop"]),
                            .ignore_eos = body["ignore_eos"].flag(false),
                            .logprobs = read_logprobs(protocol, body)};
  if (const auto newer = body["max_completion_tokens"].optional_integer(1, largest)) options.max_tokens = newer;
  if (protocol == Protocol::completion && !options.max_tokens) options.max_tokens = default_completion_tokens;
  return options;
}

Prompt read_prompt(const Field& field, const PromptBuilder& builder) {
  if (field.is_text()) return builder.from_text(field.text());
  if (!field.is_list()) field.must_be("a string or a list of token ids");
  Prompt prompt;
  for (const Field& token : field.items(max_prompt_tokens)) prompt.tokens.push_back(token.id(largest));
  return prompt;
}

std::vector<Prompt> read_prompts(Protocol protocol, const Field& body, const PromptBuilder& builder) {
  const Field field = body["prompt"];
  if (protocol == Protocol::chat) {
    const Conversation conversation = read_conversation(body);
    if (field && !field.text().empty()) {
      throw Error{Kind::bad_input, "'prompt' has no place in this model's chat format; put it in a system message"};
    }
    return {builder.from_conversation(conversation)};
  }
  const bool is_batch = field.is_list() && !field.json().empty() && !field.json().front().is_number();
  std::vector<Prompt> prompts;
  for (const Field& one : is_batch ? field.items(max_candidates) : std::vector{field}) {
    prompts.push_back(read_prompt(one, builder));
  }
  return prompts;
}

}  // namespace

OpenAiRequest read_openai_request(Protocol protocol, const Field& body, const PromptBuilder& prompts) {
  refuse_unsupported_fields(body);
  CompletionRequest completion{.options = read_options(protocol, body)};
  completion.choices = body["n"].optional_integer(1, max_candidates).value_or(1);
  completion.candidates =
      body["best_of"].optional_integer(completion.choices, max_candidates).value_or(completion.choices);
  completion.return_candidates = body["return_candidates"].flag(false);
  completion.prompts = read_prompts(protocol, body, prompts);
  if (completion.prompts.size() * completion.candidates > max_candidates) {
    throw Error{Kind::bad_input, "{} prompts with {} candidates each are more than {}; send several requests",
                completion.prompts.size(), completion.candidates, max_candidates};
  }
  return {.protocol = protocol,
          .completion = std::move(completion),
          .stream = body["stream"].flag(false),
          .stream_usage = body["stream_options"]["include_usage"].flag(false)};
}

}  // namespace slipway
