#include "chat/remote/engine_facts.h"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "base/error.h"
#include "base/field.h"
#include "chat/token_text.h"

namespace slipway {
namespace {

/// Absent if the server has no such route.
Field ask_if_known(const EngineEndpoint& endpoint, std::string_view path, std::string body = {}) {
  const std::string origin = endpoint.root + std::string{path};
  const ClientResult result = HttpClient{}.send(endpoint.request(path, std::move(body)));
  if (!result || !result->succeeded()) return {origin, nullptr};
  return Field::parse(origin, result->body);
}

Field choose_listed_model(const std::vector<Field>& listed, const std::optional<std::string>& wanted,
                          std::span<const std::string> names, const std::string& root) {
  if (!wanted && listed.size() == 1) return listed.front();
  std::vector<std::string> ids;
  for (const Field& model : listed) {
    const std::string id = model["id"].text();
    if (wanted ? id == *wanted : std::ranges::contains(names, id)) return model;
    ids.push_back(json_quoted(id));
  }
  throw Error{Kind::bad_input, "the engine at {} has {}; name one of them with --engine-model", root, format_list(ids)};
}

}  // namespace

EngineFacts ask_engine_facts(const EngineEndpoint& endpoint, const std::optional<std::string>& wanted,
                             std::span<const std::string> names) {
  const std::vector<Field> listed = ask_if_known(endpoint, "/v1/models")["data"].items();
  if (listed.empty()) return {.model = wanted.value_or(names.front())};
  const Field model = choose_listed_model(listed, wanted, names, endpoint.root);
  EngineFacts facts{.model = model["id"].text()};
  facts.context_length = model["max_model_len"].optional_integer(1, INT32_MAX).value_or(0);
  if (model["owned_by"].json() == "vllm") {
    facts.dialect = Dialect::vllm;
    facts.most_choices = SIZE_MAX;
  }
  if (model["owned_by"].json() == "llamacpp") {
    facts.dialect = Dialect::llama_cpp;
    const Field properties = ask_if_known(endpoint, "/props");
    facts.context_length =
        properties["default_generation_settings"]["n_ctx"].optional_integer(0, INT32_MAX).value_or(0);
    facts.most_choices = properties["total_slots"].optional_integer(1, INT32_MAX).value_or(1);
    const Json trial{{"model", facts.model}, {"prompt", "a"}, {"max_tokens", 1}, {"chat_parser", llama_idle_parser}};
    const ClientResult result = HttpClient{}.send(endpoint.request("/v1/completions", dump_json(trial)));
    // Silence only means that it is busy.
    facts.takes_idle_parser = !result || result->succeeded();
  }
  return facts;
}

void check_engine_vocabulary(const EngineEndpoint& endpoint, const EngineFacts& facts, const Tokenizer& tokenizer) {
  if (facts.dialect == Dialect::openai) return;
  constexpr std::string_view sample = "the ship slides down to the water";
  const Json question{{"model", facts.model}, {facts.dialect == Dialect::vllm ? "prompt" : "content", sample}};
  std::vector<Token> tokens;
  for (const Field& token : ask_if_known(endpoint, "/tokenize", dump_json(question))["tokens"].items()) {
    tokens.push_back(token.id(INT32_MAX));
  }
  const bool agrees = prompt_text(tokenizer, tokens).contains(sample) || tokens == tokenizer.encode(sample);
  if (tokens.empty() || agrees) return;
  throw Error{Kind::bad_input, "the engine at {} has another tokenizer than MODEL; give the model that it serves, {}",
              endpoint.root, json_quoted(facts.model)};
}

}  // namespace slipway
