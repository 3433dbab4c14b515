#include "chat/engine_choice.h"

#include <nlohmann/json.hpp>

#include <utility>

#include "base/error.h"
#include "base/url.h"
#include "chat/builtin_generator.h"
#include "chat/remote/llama_child.h"
#include "chat/remote/llama_command.h"
#include "chat/remote/remote_generator.h"
#include "chat/remote/url_server.h"

namespace slipway {
namespace {

/// For an engine that does not say. Its architecture need not be one that Slipway knows.
std::size_t configured_context(const Checkpoint& checkpoint) {
  const Field config{checkpoint.origin, checkpoint.config};
  for (const Field& place : {config, config["text_config"]}) {
    for (const std::string_view name : {"max_position_embeddings", "n_positions"}) {
      if (const auto length = place[name].optional_integer(1, INT32_MAX)) return *length;
    }
  }
  return 32768;
}

}  // namespace

void check_engine_name(const std::string& name) {
  if (name == "builtin" || name == "llama-server") return;
  if (name.contains('@') || name.contains('?') || name.contains('#')) {
    throw Error{Kind::bad_input, "an engine's URL has no user or query; put its key in {}", engine_key_variable};
  }
  if (!name.contains("://") || !origin_of(name)) {
    throw Error{Kind::bad_input, "the engine must be builtin, llama-server or an http or https URL, not {}",
                json_quoted(name)};
  }
}

void check_engine_choice(const EngineChoice& choice) {
  check_engine_name(choice.name);
  if (choice.name == "llama-server") {
    find_llama_server(choice.llama_program);
  } else if (choice.llama_program || !choice.llama_arguments.empty()) {
    throw Error{Kind::bad_input, "--llama-server and --llama-arg need --engine llama-server"};
  }
  if (choice.model_id && !choice.is_url()) throw Error{Kind::bad_input, "--engine-model needs --engine URL"};
  if (choice.scheduler.kv_cache_bytes != 0 && choice.is_url()) {
    throw Error{Kind::bad_input, "an engine at a URL keeps its own KV cache; leave --kv-cache out"};
  }
}

std::unique_ptr<Generator> start_engine(const EngineChoice& choice, const Checkpoint& checkpoint,
                                        const Tokenizer& tokenizer, std::span<const std::string> names) {
  if (choice.name == "builtin") {
    return std::make_unique<BuiltinGenerator>(bind_model(checkpoint), tokenizer, choice.scheduler);
  }
  std::unique_ptr<EngineServer> server;
  if (choice.is_url()) {
    server = std::make_unique<UrlServer>(choice.name);
  } else {
    server = std::make_unique<LlamaChild>(llama_command(choice, checkpoint));
  }
  EngineFacts facts = ask_engine_facts(server->endpoint(), choice.model_id, names);
  if (facts.context_length == 0) facts.context_length = configured_context(checkpoint);
  check_engine_vocabulary(server->endpoint(), facts, tokenizer);
  return std::make_unique<RemoteGenerator>(std::move(server), std::move(facts), tokenizer,
                                           choice.scheduler.max_waiting_requests);
}

}  // namespace slipway
