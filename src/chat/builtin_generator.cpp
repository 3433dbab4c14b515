#include "chat/builtin_generator.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "chat/candidate_decoder.h"

namespace slipway {
namespace {

class DecodedGeneration final : public TextStream {
 public:
  DecodedGeneration(Generation generation, Tokenizer tokenizer, std::vector<CandidateDecoder> decoders)
      : generation_{std::move(generation)}, tokenizer_{std::move(tokenizer)}, decoders_{std::move(decoders)} {}

  std::optional<Choice> next(std::chrono::milliseconds timeout) override {
    const std::optional<TokenEvent> event = generation_.next(timeout);
    if (!event) return std::nullopt;
    GeneratedToken token{.sampled = spelled(event->sampled)};
    for (const ScoredToken& other : event->likeliest) token.likeliest.push_back(spelled(other));
    const bool special = tokenizer_.is_special(event->sampled.token);
    Choice part = decoders_.at(event->candidate).push(std::move(token), special, event->finish);
    part.index = event->candidate;
    if (part.ending != Ending::none && event->finish == Finish::none) generation_.stop(event->candidate);
    return part;
  }

 private:
  ScoredPiece spelled(ScoredToken scored) const {
    return {std::string{tokenizer_.piece(scored.token)}, scored.logprob};
  }

  Generation generation_;
  Tokenizer tokenizer_;
  std::vector<CandidateDecoder> decoders_;
};

}  // namespace

BuiltinGenerator::BuiltinGenerator(const Model& model, Tokenizer tokenizer, const SchedulerOptions& options)
    : tokenizer_{std::move(tokenizer)}, scheduler_{model, options} {}

std::unique_ptr<TextStream> BuiltinGenerator::start(const Prompt& prompt, const GenerationOptions& options,
                                                    std::size_t candidates) {
  const std::size_t context = scheduler_.context_length();
  if (prompt.tokens.size() >= context) {
    throw Error{Kind::bad_input,
                "the prompt has {} tokens, but the maximum context length is {} with the reply; shorten the prompt",
                prompt.tokens.size(), context};
  }
  GenerationRequest request{
      .prompt = prompt.tokens,
      .candidates = candidates,
      .max_tokens = std::min(options.max_tokens.value_or(context), context - prompt.tokens.size()),
      .sampling = options.sampling,
      .logprobs = options.logprobs,
  };
  std::vector<std::string> stops = options.stop_strings;
  if (!options.ignore_eos) {
    request.stop_tokens.assign(tokenizer_.end_tokens().begin(), tokenizer_.end_tokens().end());
    stops.insert(stops.end(), prompt.turn_ends.begin(), prompt.turn_ends.end());
  }
  std::vector decoders(candidates, CandidateDecoder{std::move(stops), prompt.drops_first_space});
  return std::make_unique<DecodedGeneration>(scheduler_.submit(std::move(request)), tokenizer_, std::move(decoders));
}

}  // namespace slipway
