#include "web/openai_request.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <limits>
#include <utility>

#include "base/error.h"
#include "web/conversation_request.h"

namespace slipway {
namespace {

constexpr std::size_t max_prompt_tokens = 1 << 20;

Prompt read_prompt(const Field& field, const PromptBuilder& builder, TokenLimit limit) {
  if (field.is_text()) return builder.from_text(field.text(), limit);
  if (!field.is_list()) field.must_be("a string or a list of token ids");
  std::vector<Token> tokens;
  for (const Field& token : field.items(max_prompt_tokens))
    tokens.push_back(token.id(std::numeric_limits<Token>::max()));
  return builder.from_tokens(std::move(tokens), limit);
}

std::vector<Prompt> read_prompts(Protocol protocol, const Field& body, const PromptBuilder& builder, TokenLimit limit) {
  if (protocol == Protocol::chat) return {builder.from_conversation(read_conversation(body), limit)};
  const Field field = body["prompt"];
  const bool is_batch = field.is_list() && !field.json().empty() && !field.json().front().is_number();
  std::vector<Prompt> prompts;
  for (const Field& one : is_batch ? field.items(max_best_of) : std::vector{field}) {
    prompts.push_back(read_prompt(one, builder, limit));
  }
  return prompts;
}

}  // namespace

OpenAiRequest read_openai_settings(Protocol protocol, const Field& body, const ServedModel& model) {
  CompletionRequest completion{.options = read_generation_options(protocol, body, model.defaults),
                               .return_candidates = body["return_candidates"].flag(false)};
  completion.choices = body["n"].optional_integer(1, max_best_of).value_or(1);
  completion.candidates = body["best_of"]
                              .optional_integer(completion.choices, max_best_of)
                              .value_or(std::max(completion.choices, model.defaults.best_of.value_or(1)));
  return {.protocol = protocol,
          .completion = std::move(completion),
          .stream = body["stream"].flag(false),
          .stream_usage = body["stream_options"]["include_usage"].flag(false)};
}

void add_prompts(OpenAiRequest& request, const Field& body, const ServedModel& model) {
  CompletionRequest& completion = request.completion;
  completion.prompts =
      read_prompts(request.protocol, body, model.prompts, read_input_limit(body, completion.options, model));
  if (completion.prompts.size() * completion.candidates > max_best_of) {
    throw Error{Kind::bad_input, "{} prompts with {} candidates each are more than {}; send several requests",
                completion.prompts.size(), completion.candidates, max_best_of};
  }
}

}  // namespace slipway
