#pragma once

#include <optional>
#include <span>
#include <string>

#include "chat/remote/engine_server.h"
#include "text/tokenizer.h"

namespace slipway {

/// The servers whose own fields and defaults are known.
enum class Dialect { openai, llama_cpp, vllm };

/// llama-server puts even a raw completion through a chat parser, whose default fails the request at a byte that is not
/// UTF-8. As `chat_parser`, this one reads nothing.
inline constexpr const char* llama_idle_parser = R"({"parsers": [{"type": "epsilon"}], "rules": {}, "root": 0})";

struct EngineFacts {
  Dialect dialect = Dialect::openai;
  std::string model;               ///< What requests must call it.
  std::size_t context_length = 0;  ///< 0 if it does not say.
  std::size_t most_choices = 1;    ///< In one request. Some servers ignore `n`.
  bool takes_idle_parser = false;
};

/// Takes the model `wanted`, else the only one, else one that has one of the `names`. Throws bad_input if that fails.
EngineFacts ask_engine_facts(const EngineEndpoint& endpoint, const std::optional<std::string>& wanted,
                             std::span<const std::string> names);

/// Prompts travel as token ids, which another model would read as noise. Throws bad_input if the engine can tokenize,
/// and its ids do not mean the same to `tokenizer`.
void check_engine_vocabulary(const EngineEndpoint& endpoint, const EngineFacts& facts, const Tokenizer& tokenizer);

}  // namespace slipway
