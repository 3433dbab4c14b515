#pragma once

#include <memory>

#include "base/json.h"
#include "chat/generator.h"
#include "chat/remote/engine_calls.h"
#include "chat/remote/engine_facts.h"

namespace slipway {

/// Generates on an OpenAI-compatible server, from prompts that are made here. It must outlive its streams and calls.
class RemoteGenerator final : public Generator {
 public:
  RemoteGenerator(std::unique_ptr<EngineServer> server, EngineFacts facts, Tokenizer tokenizer,
                  std::size_t max_waiting_requests);

  /// What only the engine can refuse is thrown by the stream.
  std::unique_ptr<TextStream> start(const Prompt& prompt, const GenerationOptions& options,
                                    std::size_t candidates) override;
  std::size_t context_length() const override { return facts_.context_length; }
  SchedulerLoad load() const override;

  /// Posts `fields` and the options to the engine's own chat route.
  std::unique_ptr<EngineCalls> start_chat(const Json& fields, const GenerationOptions& options, bool stream);

  bool is_up() const { return server_->is_up(); }
  /// Whether start() honours `response_format`.
  bool constrains_completions() const { return facts_.dialect != Dialect::openai; }

 private:
  void check_token(Token token) const;

  std::unique_ptr<EngineServer> server_;
  EngineFacts facts_;
  Tokenizer tokenizer_;
  EngineTraffic traffic_;
};

}  // namespace slipway
