#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "chat/generator.h"
#include "chat/remote/engine_calls.h"
#include "chat/remote/engine_reply.h"
#include "chat/stop_filter.h"

namespace slipway {

/// What turns an engine's text into a candidate's.
struct RemoteDecoding {
  std::vector<std::string> stop_strings;
  std::vector<std::string> end_spellings;  ///< Of the tokens that end a reply, if the engine spells those.
  bool drops_first_space = false;
  std::size_t likeliest = 0;
  std::size_t prompt_tokens = 0;
};

/// The candidates of one prompt from an outside engine, cut at the stop strings as the built-in engine's are.
class RemoteStream final : public TextStream {
 public:
  RemoteStream(std::unique_ptr<EngineCalls> calls, RemoteDecoding decoding);

  /// Posts a streamed request for the next `choices` candidates to /v1/completions.
  void ask(std::string body, std::size_t choices);

  std::optional<Choice> next(std::chrono::milliseconds timeout) override;
  Usage usage() const override;

 private:
  struct Draft {
    StopFilter stops;
    bool drops_next_space = false;
    bool ended = false;
    std::size_t characters = 0;
    std::size_t tokens = 0;
  };

  struct Call {
    std::size_t first = 0;  ///< Of its drafts.
    std::size_t choices = 0;
    std::size_t open = 0;
    std::size_t reported_tokens = 0;
    /// Its last part, while it waits for the usage that follows.
    std::optional<Choice> held;
  };

  void take(const EngineEvent& event);
  Choice decode(Draft& draft, EnginePart sent) const;

  std::unique_ptr<EngineCalls> engine_;
  RemoteDecoding decoding_;
  std::vector<Draft> drafts_;
  std::vector<Call> calls_;
  std::deque<Choice> ready_;
  std::optional<std::size_t> cached_tokens_;
};

}  // namespace slipway
