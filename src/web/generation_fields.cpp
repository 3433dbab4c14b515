#include "web/generation_fields.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <limits>
#include <random>

#include "base/error.h"
#include "base/strings.h"

namespace slipway {
namespace {

constexpr std::int64_t largest_count = std::numeric_limits<Token>::max();
constexpr std::size_t max_logprobs = 20;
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
    const Token token = parse_integer<Token>(bias.key()).value_or(-1);
    if (token < 0) bias.fail("must have a token id as its key, as /tokenize gives them");
    biases.emplace_back(token, bias.number(-100, 100, 0));
  }
  return biases;
}

SamplingOptions read_sampling(const Field& body, const GenerationParams& defaults) {
  SamplingOptions sampling;
  sampling.temperature = body["temperature"].number(0, 100, defaults.temperature.value_or(1));
  const std::optional<std::int64_t> top_k = body["top_k"].optional_integer(-1, largest_count);
  sampling.top_k = top_k ? std::max<std::int64_t>(*top_k, 0) : defaults.top_k.value_or(0);
  sampling.top_p = body["top_p"].number(0, 1, defaults.top_p.value_or(1));
  sampling.min_p = body["min_p"].number(0, 1, defaults.min_p.value_or(0));
  sampling.presence_penalty = body["presence_penalty"].number(-2, 2, defaults.presence_penalty.value_or(0));
  sampling.frequency_penalty = body["frequency_penalty"].number(-2, 2, defaults.frequency_penalty.value_or(0));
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

std::shared_ptr<const Json> read_response_format(const Field& format) {
  if (!format) return nullptr;
  const std::string type = format["type"].text();
  if (type == "text") return nullptr;
  if (type != "json_object" && type != "json_schema") format["type"].must_be("text, json_object or json_schema");
  const Field schema = format["json_schema"]["schema"];
  if (type == "json_schema" && !schema.is_object()) schema.must_be("a JSON Schema");
  return std::make_shared<const Json>(format.json());
}

}  // namespace

GenerationOptions read_generation_options(Protocol protocol, const Field& body, const GenerationParams& defaults) {
  GenerationOptions options{.max_tokens = defaults.max_output_tokens,
                            .sampling = read_sampling(body, defaults),
                            .stop_strings = read_stop_strings(body["stop"]),
                            .ignore_eos = body["ignore_eos"].flag(false),
                            .logprobs = read_logprobs(protocol, body),
                            .response_format = read_response_format(body["response_format"])};
  for (const std::string_view name : {"max_tokens", "max_completion_tokens"}) {
    if (const auto given = body[name].optional_integer(1, largest_count)) options.max_tokens = given;
  }
  if (protocol == Protocol::completion && !options.max_tokens) options.max_tokens = default_completion_tokens;
  // The usual stopping word, a line break, would cut JSON and tool calls short.
  const bool is_structured = options.response_format || offers_tools(body);
  if (!body["stop"] && !is_structured && defaults.stopping_words) options.stop_strings = *defaults.stopping_words;
  return options;
}

TokenLimit read_input_limit(const Field& body, const GenerationOptions& options, const ServedModel& model) {
  TokenLimit limit = body["max_input_tokens"].optional_integer(1, largest_count);
  if (!limit) limit = model.defaults.max_input_tokens;
  const std::size_t context = model.generator.context_length();
  if (!limit || *limit < context) return limit;
  return context - std::min(options.max_tokens.value_or(context / 4), context / 2);
}

bool offers_tools(const Field& body) { return body["tools"].is_list() && !body["tools"].json().empty(); }

}  // namespace slipway
