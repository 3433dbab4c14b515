#pragma once

#include <chrono>
#include <memory>
#include <optional>

#include "chat/reply.h"
#include "chat/request.h"

namespace slipway {

/// The candidates of one prompt as they are generated, for one thread. Destroying it cancels the rest.
class TextStream {
 public:
  virtual ~TextStream() = default;

  /// The next part of any candidate, or nothing if `timeout` passes. Each candidate's last part has an ending.
  virtual std::optional<Choice> next(std::chrono::milliseconds timeout) = 0;
};

/// Something that continues prompts. Safe to use from many threads.
class Generator {
 public:
  virtual ~Generator() = default;

  /// Returns at once. Throws bad_input if the request cannot be honoured, and overloaded if it cannot be now.
  virtual std::unique_ptr<TextStream> start(const Prompt& prompt, const GenerationOptions& options,
                                            std::size_t candidates) = 0;
};

}  // namespace slipway
