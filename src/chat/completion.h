#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "chat/generator.h"

namespace slipway {

/// One request from start to reply. Destroying it cancels what is left.
class Completion {
 public:
  /// Told the usage so far after every token, and many times a second while there is none. It throws to cancel.
  using Watch = std::function<void(const Usage&)>;
  /// Given each part of each choice as soon as it is certain. Ranked choices come whole, at the end.
  using Emit = std::function<void(const Choice&)>;

  /// Starts generating, so a request that is refused throws here.
  Completion(Generator& generator, CompletionRequest request);

  /// Waits for the reply, whose choices are numbered prompt by prompt. Call it once.
  Reply run(const Watch& watch, const Emit& emit);

 private:
  std::vector<Choice> gather(TextStream& stream, const Watch& watch, const Emit& emit);
  std::vector<double> rewards(const Prompt& prompt, const std::vector<Choice>& candidates) const;
  Usage usage() const;

  CompletionRequest request_;
  std::vector<std::unique_ptr<TextStream>> streams_;
};

}  // namespace slipway
