#include "chat/remote/remote_stream.h"

#include <algorithm>
#include <span>
#include <utility>

#include "chat/utf8_decoder.h"

namespace slipway {

RemoteStream::RemoteStream(std::unique_ptr<EngineCalls> calls, RemoteDecoding decoding)
    : engine_{std::move(calls)}, decoding_{std::move(decoding)} {}

void RemoteStream::ask(std::string body, std::size_t choices) {
  calls_.push_back({.first = drafts_.size(), .choices = choices, .open = choices});
  const Draft empty{.stops = StopFilter{decoding_.stop_strings}, .drops_next_space = decoding_.drops_first_space};
  drafts_.insert(drafts_.end(), choices, empty);
  engine_->post("/v1/completions", std::move(body));
}

std::optional<Choice> RemoteStream::next(std::chrono::milliseconds timeout) {
  if (ready_.empty()) {
    if (const std::optional<EngineEvent> event = engine_->next(timeout)) take(*event);
  }
  if (ready_.empty()) return std::nullopt;
  Choice part = std::move(ready_.front());
  ready_.pop_front();
  return part;
}

Usage RemoteStream::usage() const {
  Usage total{.prompt_tokens = decoding_.prompt_tokens, .cached_tokens = cached_tokens_.value_or(0)};
  for (const Call& call : calls_) {
    std::size_t counted = 0;
    for (const Draft& draft : std::span{drafts_}.subspan(call.first, call.choices)) counted += draft.tokens;
    total.generated_tokens += std::max(counted, call.reported_tokens);
  }
  return total;
}

void RemoteStream::take(const EngineEvent& event) {
  Call& call = calls_.at(event.call);
  if (call.open == 0 && !call.held) return;
  if (!event.document) {
    if (call.held) return ready_.push_back(*std::exchange(call.held, std::nullopt));
    if (event.failure) std::rethrow_exception(event.failure);
    throw Error{Kind::environment, "the engine's reply ended with {} of {} choices unfinished", call.open,
                call.choices};
  }
  std::vector<EnginePart> parts = read_engine_parts(*event.document, call.choices, decoding_.likeliest);
  if (const std::optional<Usage> told = reported_usage(*event.document)) {
    if (!cached_tokens_) cached_tokens_ = std::min(told->cached_tokens, decoding_.prompt_tokens);
    const bool is_by_choice = !parts.empty() && parts.front().generated_tokens;
    if (!is_by_choice) call.reported_tokens = std::max(call.reported_tokens, told->generated_tokens);
  }
  for (EnginePart& sent : parts) {
    sent.choice.index += call.first;
    Draft& draft = drafts_[sent.choice.index];
    if (draft.ended) continue;
    const bool usage_follows = sent.choice.ending != Ending::none && !sent.generated_tokens;
    Choice part = decode(draft, std::move(sent));
    const bool is_last = draft.ended && --call.open == 0;
    if (is_last && usage_follows) {
      call.held = std::move(part);
    } else {
      ready_.push_back(std::move(part));
      if (is_last) engine_->hang_up(event.call);
    }
  }
}

Choice RemoteStream::decode(Draft& draft, EnginePart sent) const {
  Choice part = std::move(sent.choice);
  const std::size_t seen = std::max<std::size_t>(part.tokens.size(), part.text.empty() ? 0 : 1);
  draft.tokens = std::max(draft.tokens, sent.generated_tokens.value_or(draft.tokens + seen));

  std::string_view text = part.text;
  // A part is one token, so a whole spelling in it cannot be ordinary text.
  const auto end = std::ranges::find_if(decoding_.end_spellings, [&](const auto& one) { return text.ends_with(one); });
  if (end != decoding_.end_spellings.end()) {
    text.remove_suffix(end->size());
    part.ending = Ending::stop;
  }
  if (!text.empty() && std::exchange(draft.drops_next_space, false) && text.starts_with(' ')) text.remove_prefix(1);

  const std::size_t characters = draft.characters + characters_begun(text);
  for (GeneratedToken& token : part.tokens) {
    token.text_offset = std::min(draft.characters, characters);
    draft.characters += characters_begun(token.sampled.bytes);
  }
  draft.characters = characters;

  part.text = draft.stops.push(text);
  if (draft.stops.stopped()) part.ending = Ending::stop;
  draft.ended = part.ending != Ending::none;
  if (draft.ended) part.text += draft.stops.finish();
  return part;
}

}  // namespace slipway
