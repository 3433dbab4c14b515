#include "chat/builtin_generator.h"

#include <utility>

#include "chat/candidate_decoder.h"

namespace slipway {
namespace {

class DecodedGeneration final : public TextStream {
 public:
  DecodedGeneration(Generation generation, Tokenizer tokenizer, std::vector<CandidateDecoder> decoders,
                    std::size_t prompt_tokens)
      : generation_{std::move(generation)},
        tokenizer_{std::move(tokenizer)},
        decoders_{std::move(decoders)},
        usage_{.prompt_tokens = prompt_tokens} {}

  std::optional<Choice> next(std::chrono::milliseconds timeout) override {
    const std::optional<TokenEvent> event = generation_.next(timeout);
    if (!event) return std::nullopt;
    if (usage_.generated_tokens++ == 0) usage_.cached_tokens = generation_.cached_tokens();
    GeneratedToken token{.sampled = spelled(event->sampled)};
    for (const ScoredToken& other : event->likeliest) token.likeliest.push_back(spelled(other));
    const bool special = tokenizer_.is_special(event->sampled.token);
    Choice part = decoders_.at(event->candidate).push(std::move(token), special, event->finish);
    part.index = event->candidate;
    if (part.ending != Ending::none && event->finish == Finish::none) generation_.stop(event->candidate);
    return part;
  }

  Usage usage() const override { return usage_; }

 private:
  ScoredPiece spelled(ScoredToken scored) const {
    return {std::string{tokenizer_.piece(scored.token)}, scored.logprob};
  }

  Generation generation_;
  Tokenizer tokenizer_;
  std::vector<CandidateDecoder> decoders_;
  Usage usage_;
};

}  // namespace

BuiltinGenerator::BuiltinGenerator(const Model& model, Tokenizer tokenizer, const SchedulerOptions& options)
    : tokenizer_{std::move(tokenizer)}, scheduler_{model, options} {}

std::unique_ptr<TextStream> BuiltinGenerator::start(const Prompt& prompt, const GenerationOptions& options,
                                                    std::size_t candidates) {
  GenerationRequest request{
      .prompt = prompt.tokens,
      .candidates = candidates,
      .max_tokens = reply_room(prompt, options, context_length()),
      .sampling = options.sampling,
      .logprobs = options.logprobs,
  };
  if (!options.ignore_eos) request.stop_tokens.assign(tokenizer_.end_tokens().begin(), tokenizer_.end_tokens().end());
  std::vector decoders(candidates, CandidateDecoder{all_stop_strings(prompt, options), prompt.drops_first_space});
  return std::make_unique<DecodedGeneration>(scheduler_.submit(std::move(request)), tokenizer_, std::move(decoders),
                                             prompt.tokens.size());
}

}  // namespace slipway
