#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "chat/generator.h"
#include "text/tokenizer.h"

namespace slipway {

/// What generates a served model's text.
struct EngineChoice {
  std::string name = "builtin";  ///< Or "llama-server", or a URL.
  SchedulerOptions scheduler;
  std::optional<std::string> llama_program;  ///< Absent: SLIPWAY_LLAMA_SERVER, or else llama-server on PATH.
  std::vector<std::string> llama_arguments;
  std::optional<std::string> model_id;  ///< Which of a URL's models to ask for.

  bool is_url() const { return name.contains("://"); }
};

/// Throws bad_input unless it can be an EngineChoice's name.
void check_engine_name(const std::string& name);

/// Also throws for a setting that the chosen engine has no use for, and if llama-server is not installed.
void check_engine_choice(const EngineChoice& choice);

/// Returns once the engine can answer. Of a URL's several models, it takes one that has one of the `names`.
std::unique_ptr<Generator> start_engine(const EngineChoice& choice, const Checkpoint& checkpoint,
                                        const Tokenizer& tokenizer, std::span<const std::string> names);

}  // namespace slipway
