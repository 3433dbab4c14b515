#pragma once

#include "chat/generator.h"
#include "engine/scheduler.h"
#include "text/tokenizer.h"

namespace slipway {

/// Generates on Slipway's own engine.
class BuiltinGenerator final : public Generator {
 public:
  BuiltinGenerator(const Model& model, Tokenizer tokenizer, const SchedulerOptions& options);

  std::unique_ptr<TextStream> start(const Prompt& prompt, const GenerationOptions& options,
                                    std::size_t candidates) override;
  std::size_t context_length() const override { return scheduler_.context_length(); }
  SchedulerLoad load() const override { return scheduler_.load(); }

 private:
  Tokenizer tokenizer_;
  Scheduler scheduler_;
};

}  // namespace slipway
