#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/subprocess.h"
#include "chat/engine_choice.h"

namespace slipway {

/// How to start llama-server, but for its address and key.
struct LlamaCommand {
  std::vector<std::string> words;
  Subprocess::Variables variables;
};

/// `program`, else SLIPWAY_LLAMA_SERVER, else llama-server. A bare name is looked up on PATH. Throws if it is missing.
std::filesystem::path find_llama_server(const std::optional<std::string>& program);

/// Throws bad_input unless the checkpoint is a GGUF file.
LlamaCommand llama_command(const EngineChoice& choice, const Checkpoint& checkpoint);

}  // namespace slipway
