#pragma once

#include <string>

#include "chat/generator.h"
#include "chat/prompt_builder.h"
#include "chat/remote/remote_generator.h"
#include "chat/settings.h"

namespace slipway {

/// All that answers a model's requests.
struct ServedModel {
  std::string name;
  const PromptBuilder& prompts;
  Generator& generator;
  RemoteGenerator* remote = nullptr;  ///< The generator again, unless it is the built-in one.
  GenerationParams defaults;
  Rewards rewards;
  bool reports_cached_tokens = false;
};

}  // namespace slipway
