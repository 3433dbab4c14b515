#pragma once

#include <chrono>
#include <memory>
#include <optional>

#include "chat/reply.h"
#include "chat/request.h"
#include "engine/scheduler.h"

namespace slipway {

/// The candidates of one prompt as they are generated, for one thread. Destroying it cancels the rest.
class TextStream {
 public:
  virtual ~TextStream() = default;

  /// The next part of any candidate, or nothing if `timeout` passes. Each candidate's last part has an ending.
  virtual std::optional<Choice> next(std::chrono::milliseconds timeout) = 0;

  /// So far. It covers every part that next() has given.
  virtual Usage usage() const = 0;
};

/// Something that continues prompts. Safe to use from many threads.
class Generator {
 public:
  virtual ~Generator() = default;

  /// Returns at once. Throws bad_input if the request cannot be honoured, and overloaded if it cannot be now.
  virtual std::unique_ptr<TextStream> start(const Prompt& prompt, const GenerationOptions& options,
                                            std::size_t candidates) = 0;

  /// The most tokens that a prompt and one reply can have together.
  virtual std::size_t context_length() const = 0;

  /// What an engine does not tell is 0.
  virtual SchedulerLoad load() const = 0;
};

/// How many tokens a candidate may have. Throws bad_input if the prompt leaves no room.
std::size_t reply_room(const Prompt& prompt, const GenerationOptions& options, std::size_t context_length);

/// The request's, and those of the prompt's format unless end tokens are ignored.
std::vector<std::string> all_stop_strings(const Prompt& prompt, const GenerationOptions& options);

}  // namespace slipway
