#include "chat/completion.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/error.h"
#include "chat/ranking.h"

namespace slipway {
namespace {

constexpr std::chrono::milliseconds watch_interval{50};

void append(Choice& whole, Choice part) {
  whole.text += part.text;
  std::ranges::move(part.tokens, std::back_inserter(whole.tokens));
  whole.ending = part.ending;
}

}  // namespace

Completion::Completion(Generator& generator, CompletionRequest request) : request_{std::move(request)} {
  if (request_.needs_rewards() && !request_.rewards && !request_.options.logprobs) request_.options.logprobs = 0;
  for (const Prompt& prompt : request_.prompts) {
    streams_.push_back(generator.start(prompt, request_.options, request_.candidates));
  }
}

Reply Completion::run(const Watch& watch, const Emit& emit) {
  const bool ranked = request_.is_ranked();
  Reply reply;
  for (std::size_t place = 0; place < streams_.size(); ++place) {
    std::vector<Choice> candidates = gather(*streams_[place], watch, [&](Choice part) {
      part.index += reply.choices.size();
      if (!ranked) emit(part);
    });
    const std::vector<double> scores = rewards(request_.prompts[place], candidates);
    for (std::size_t i = 0; request_.return_candidates && i < candidates.size(); ++i) {
      reply.candidates.push_back({candidates[i].text, scores[i]});
    }
    if (ranked) candidates = best_of(std::move(candidates), scores, request_.choices);
    for (Choice& choice : candidates) {
      choice.index = reply.choices.size();
      if (ranked) emit(choice);
      reply.choices.push_back(std::move(choice));
    }
  }
  reply.usage = usage();
  return reply;
}

std::vector<double> Completion::rewards(const Prompt& prompt, const std::vector<Choice>& candidates) const {
  if (!request_.needs_rewards()) return {};
  if (request_.rewards) {
    std::vector<std::string> texts(candidates.size());
    std::ranges::transform(candidates, texts.begin(), &Choice::text);
    return request_.rewards(prompt, texts);
  }
  const auto is_unscored = [](const Choice& one) { return one.tokens.empty(); };
  const auto is_empty = [](const Choice& one) { return one.text.empty(); };
  if (std::ranges::all_of(candidates, is_unscored) && !std::ranges::all_of(candidates, is_empty)) {
    throw Error{Kind::bad_input,
                "the engine gives no log-probabilities to rank candidates by; leave out 'best_of' and "
                "'return_candidates', or serve the model with --reward"};
  }
  return mean_logprobs(candidates);
}

Usage Completion::usage() const {
  Usage total;
  for (const std::unique_ptr<TextStream>& stream : streams_) {
    const Usage one = stream->usage();
    total.prompt_tokens += one.prompt_tokens;
    total.generated_tokens += one.generated_tokens;
    total.cached_tokens += one.cached_tokens;
  }
  return total;
}

std::vector<Choice> Completion::gather(TextStream& stream, const Watch& watch, const Emit& emit) {
  std::vector<Choice> candidates(request_.candidates);
  for (std::size_t unfinished = candidates.size(); unfinished > 0;) {
    std::optional<Choice> part = stream.next(watch_interval);
    watch(usage());
    if (!part) continue;
    if (part->ending != Ending::none) --unfinished;
    emit(*part);
    Choice& whole = candidates.at(part->index);
    append(whole, std::move(*part));
  }
  return candidates;
}

}  // namespace slipway
