#include "chat/completion.h"

#include <algorithm>
#include <iterator>
#include <utility>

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
  const bool needs_rewards = request_.candidates > request_.choices || request_.return_candidates;
  if (needs_rewards && !request_.options.logprobs) request_.options.logprobs = 0;
  for (const Prompt& prompt : request_.prompts) {
    streams_.push_back(generator.start(prompt, request_.options, request_.candidates));
    usage_.prompt_tokens += prompt.tokens.size();
  }
}

Reply Completion::run(const Watch& watch, const Emit& emit) {
  Reply reply{.ranked = request_.candidates > request_.choices};
  for (const std::unique_ptr<TextStream>& stream : streams_) {
    std::vector<Choice> candidates = gather(*stream, watch, [&](Choice part) {
      part.index += reply.choices.size();
      if (!reply.ranked) emit(part);
    });
    const std::vector<double> rewards = mean_logprobs(candidates);
    for (std::size_t i = 0; request_.return_candidates && i < candidates.size(); ++i) {
      reply.candidates.push_back({candidates[i].text, rewards[i]});
    }
    if (reply.ranked) candidates = best_of(std::move(candidates), rewards, request_.choices);
    for (Choice& choice : candidates) {
      choice.index = reply.choices.size();
      if (reply.ranked) emit(choice);
      reply.choices.push_back(std::move(choice));
    }
  }
  reply.usage = usage_;
  return reply;
}

std::vector<Choice> Completion::gather(TextStream& stream, const Watch& watch, const Emit& emit) {
  std::vector<Choice> candidates(request_.candidates);
  for (std::size_t unfinished = candidates.size(); unfinished > 0;) {
    std::optional<Choice> part = stream.next(watch_interval);
    if (part) usage_.generated_tokens += part->tokens.size();
    watch(usage_);
    if (!part) continue;
    if (part->ending != Ending::none) --unfinished;
    emit(*part);
    Choice& whole = candidates.at(part->index);
    append(whole, std::move(*part));
  }
  return candidates;
}

}  // namespace slipway
