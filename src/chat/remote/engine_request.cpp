#include "chat/remote/engine_request.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <string>

#include "chat/generator.h"
#include "chat/token_text.h"

namespace slipway {
namespace {

constexpr std::size_t most_openai_stops = 4;

/// Engines take 31 bits and count up from them for each choice, so near seeds are first moved apart.
std::uint64_t engine_seed(std::uint64_t seed, std::size_t first_candidate) {
  return ((seed * 0x9E3779B97F4A7C15) >> 34) + first_candidate;
}

/// Ids keep users' text apart from special tokens, but not every server takes them. An unknown one gets text wherever
/// that comes to the same tokens.
Json engine_prompt(const EngineFacts& facts, const Tokenizer& tokenizer, const std::vector<Token>& tokens) {
  if (facts.dialect != Dialect::openai) return tokens;
  const std::string text = prompt_text(tokenizer, tokens);
  return tokenizer.with_special_tokens(tokenizer.encode(text)) == tokens ? Json(text) : Json(tokens);
}

/// llama-server holds back text that may begin a stop string, and never sends it if the reply ends there. A stop of one
/// byte has no beginning, and the usual one, a line break, frees a candidate's slot while the others go on.
std::vector<std::string> delegated_stops(const std::vector<std::string>& stops) {
  std::vector<std::string> delegated;
  for (const std::string& stop : stops) {
    const auto is_longer_form = [&](const std::string& other) { return other != stop && other.ends_with(stop); };
    if (stop.size() == 1 && std::ranges::none_of(stops, is_longer_form) && delegated.size() < most_openai_stops) {
      delegated.push_back(stop);
    }
  }
  return delegated;
}

void add_llama_fields(Json& fields, const Tokenizer& tokenizer, const GenerationOptions& options) {
  fields["timings_per_token"] = true;
  // It then spells these, where it would send no text.
  for (const Token token : ending_tokens(tokenizer, options)) {
    fields["preserved_tokens"].push_back(tokenizer.piece(token));
  }
  if (const auto& format = options.response_format) {
    const bool has_schema = format->at("type") == "json_schema";
    fields["json_schema"] = has_schema ? format->at("json_schema").at("schema") : Json{{"type", "object"}};
  }
}

}  // namespace

Json engine_sampling_fields(const EngineFacts& facts, const GenerationOptions& options, std::size_t first_candidate) {
  const SamplingOptions& sampling = options.sampling;
  // vLLM refuses a top_p of 0.
  const bool is_greedy = sampling.top_p == 0;
  Json fields{{"model", facts.model},
              {"temperature", is_greedy ? 0 : sampling.temperature},
              {"top_p", is_greedy ? 1 : sampling.top_p},
              {"presence_penalty", sampling.presence_penalty},
              {"frequency_penalty", sampling.frequency_penalty},
              {"seed", engine_seed(sampling.seed, first_candidate)}};
  if (options.max_tokens) fields["max_tokens"] = *options.max_tokens;
  for (const auto& [token, bias] : sampling.logit_bias) fields["logit_bias"][std::to_string(token)] = bias;
  // These are not OpenAI's, so an unknown server gets them only when they ask for something.
  const bool is_known = facts.dialect != Dialect::openai;
  if (is_known || sampling.top_k > 0) fields["top_k"] = sampling.top_k > 0 ? Json(sampling.top_k) : Json(-1);
  if (is_known || sampling.min_p > 0) fields["min_p"] = sampling.min_p;
  if (options.ignore_eos) fields["ignore_eos"] = true;
  if (facts.dialect == Dialect::vllm) fields["repetition_penalty"] = 1;
  if (facts.dialect == Dialect::llama_cpp) {
    fields["repeat_penalty"] = 1;
    fields["samplers"] = {"penalties", "temperature", "top_k", "top_p", "min_p"};
  }
  return fields;
}

std::vector<Token> ending_tokens(const Tokenizer& tokenizer, const GenerationOptions& options) {
  std::vector<Token> tokens;
  if (!options.ignore_eos) tokens.assign(tokenizer.end_tokens().begin(), tokenizer.end_tokens().end());
  for (const std::string& stop : options.stop_strings) {
    for (const Token token : spelled_special_tokens(tokenizer, stop)) {
      if (tokenizer.piece(token) == stop) tokens.push_back(token);
    }
  }
  std::erase_if(tokens, [&](Token token) { return !tokenizer.is_special(token); });
  return tokens;
}

Json engine_completion_fields(const EngineFacts& facts, const Tokenizer& tokenizer, const Prompt& prompt,
                              const GenerationOptions& options) {
  Json fields{{"prompt", engine_prompt(facts, tokenizer, prompt.tokens)},
              {"max_tokens", reply_room(prompt, options, facts.context_length)},
              {"stream", true},
              {"stream_options", {{"include_usage", true}}}};
  if (const auto stops = delegated_stops(all_stop_strings(prompt, options)); !stops.empty()) fields["stop"] = stops;
  // To llama-server, 0 means none at all.
  if (options.logprobs) fields["logprobs"] = std::max<std::size_t>(*options.logprobs, 1);
  if (facts.takes_idle_parser) fields["chat_parser"] = llama_idle_parser;
  if (facts.dialect == Dialect::llama_cpp) add_llama_fields(fields, tokenizer, options);
  if (facts.dialect == Dialect::vllm) {
    fields["stop_token_ids"] = ending_tokens(tokenizer, options);
    if (options.response_format) fields["response_format"] = *options.response_format;
  }
  return fields;
}

}  // namespace slipway
