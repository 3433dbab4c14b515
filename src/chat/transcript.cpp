#include "chat/transcript.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "text/tokenizer/unicode.h"

namespace slipway {
namespace {

std::size_t common_start(std::span<const Token> first, std::span<const Token> second) {
  return std::ranges::mismatch(first, second).in1 - first.begin();
}

/// The last kilobyte or so.
MarkedText end_of_text(const MarkedText& text) {
  std::size_t wanted_bytes = 1024;
  MarkedText end;
  for (const auto& [piece, literal] : std::views::reverse(text)) {
    const std::size_t taken = std::min(wanted_bytes, piece.size());
    std::size_t first = piece.size() - taken;
    while (first > 0 && tokenizer::continues_character(piece[first])) --first;
    end.push_back({piece.substr(first), literal});
    wanted_bytes -= taken;
    if (wanted_bytes == 0) break;
  }
  std::ranges::reverse(end);
  return end;
}

/// The context is the tokens of `text` that no ending changes.
ForkedTokens fork_text(const MarkedText& text, std::span<const MarkedText> endings, const Tokenizer& tokenizer) {
  ForkedTokens forked{tokenizer.encode(text)};
  std::size_t shared = forked.context.size();
  for (const MarkedText& ending : endings) {
    MarkedText whole = text;
    whole.insert(whole.end(), ending.begin(), ending.end());
    shared = std::min(shared, common_start(forked.context, forked.endings.emplace_back(tokenizer.encode(whole))));
  }
  forked.context.resize(shared);
  for (std::vector<Token>& ending : forked.endings) ending.erase(ending.begin(), ending.begin() + shared);
  return forked;
}

/// The same, without tokenizing a long text again for each ending.
ForkedTokens fork_long_text(const MarkedText& text, std::span<const MarkedText> endings, const Tokenizer& tokenizer) {
  const MarkedText end = end_of_text(text);
  const std::vector<Token> of_end = tokenizer.encode(end);
  std::vector<Token> of_all = tokenizer.encode(text);
  ForkedTokens forked = fork_text(end, endings, tokenizer);
  const std::size_t changed = of_end.size() - forked.context.size();
  const std::size_t agreed_from =
      std::ranges::mismatch(std::views::reverse(of_end), std::views::reverse(of_all)).in1.base() - of_end.begin();
  // Such as one long word, whose tokens depend on where it starts.
  if (agreed_from >= forked.context.size()) return fork_text(text, endings, tokenizer);
  of_all.resize(of_all.size() - changed);
  return {std::move(of_all), std::move(forked.endings)};
}

/// A transcript's tokens before any cut by token. A token that spans two parts belongs to the later one.
class TranscriptTokens {
 public:
  TranscriptTokens(const MarkedText& text, std::span<const Token> memory, std::span<const MarkedText> endings,
                   const Tokenizer& tokenizer, std::span<const Token> opening, std::size_t closing_tokens)
      : tokenizer_{&tokenizer}, closing_tokens_{closing_tokens}, opening_{opening.begin(), opening.end()} {
    ForkedTokens forked = fork_long_text(text, endings, tokenizer);
    const auto messages = forked.context.begin() + common_start(forked.context, memory);
    memory_.assign(forked.context.begin(), messages);
    messages_.assign(messages, forked.context.end());
    endings_ = std::move(forked.endings);
    settle_bos();
  }

  std::span<const Token> opening() const { return opening_; }

  bool fit_whole(std::size_t max_tokens) const {
    return fixed_size() + memory_.size() + messages_.size() <= max_tokens;
  }

  bool messages_fit(std::size_t max_tokens) const {
    return fixed_size() + memory_share(max_tokens) + messages_.size() <= max_tokens;
  }

  void cut(std::size_t max_tokens) {
    memory_.resize(memory_share(max_tokens));
    std::size_t first = messages_.size() - std::min(messages_.size(), room(max_tokens) - memory_.size());
    while (first > 0 && first < messages_.size() && is_inside_character(messages_[first])) ++first;
    messages_.erase(messages_.begin(), messages_.begin() + first);
    settle_bos();
  }

  ForkedTokens joined() && {
    for (const auto* part : {&memory_, &messages_}) opening_.insert(opening_.end(), part->begin(), part->end());
    return {std::move(opening_), std::move(endings_)};
  }

 private:
  std::size_t fixed_size() const {
    std::size_t longest = 0;
    for (const std::vector<Token>& ending : endings_) longest = std::max(longest, ending.size());
    return opening_.size() + longest + closing_tokens_;
  }

  std::size_t room(std::size_t max_tokens) const { return max_tokens - std::min(max_tokens, fixed_size()); }

  std::size_t memory_share(std::size_t max_tokens) const {
    std::size_t share = std::min({memory_.size(), max_tokens / 2, room(max_tokens)});
    while (share > 0 && share < memory_.size() && is_inside_character(memory_[share])) --share;
    return share;
  }

  bool is_inside_character(Token token) const {
    const std::string_view piece = tokenizer_->piece(token);
    return !piece.empty() && tokenizer::continues_character(piece.front());
  }

  /// A BOS at the start of the text is the opening one, which no cut reaches.
  void settle_bos() {
    const std::optional<Token> bos = tokenizer_->bos();
    const auto settle = [&](std::vector<Token>& part) {
      const auto text = std::ranges::find_if(part, [&](Token token) { return token != bos; });
      if (text != part.begin() && !std::ranges::contains(opening_, *bos)) opening_.push_back(*bos);
      part.erase(part.begin(), text);
      return part.empty();
    };
    if (settle(memory_) && settle(messages_)) std::ranges::for_each(endings_, settle);
  }

  const Tokenizer* tokenizer_;
  std::size_t closing_tokens_;
  std::vector<Token> opening_;
  std::vector<Token> memory_;
  std::vector<Token> messages_;
  std::vector<std::vector<Token>> endings_;
};

}  // namespace

MarkedText Transcript::text_from(std::size_t first_message) const {
  MarkedText text = memory;
  for (const MarkedText& message : std::span{messages}.subspan(first_message)) {
    text.insert(text.end(), message.begin(), message.end());
  }
  return text;
}

ForkedTokens fit_transcript(const Transcript& transcript, std::span<const MarkedText> endings,
                            const Tokenizer& tokenizer, std::size_t max_tokens, std::size_t closing_tokens) {
  const std::vector<Token> memory = tokenizer.encode(transcript.memory);
  TranscriptTokens tokens{transcript.text_from(0), memory, endings, tokenizer, tokenizer.opening(), closing_tokens};
  if (tokens.fit_whole(max_tokens)) return std::move(tokens).joined();
  if (transcript.cut_by_message) {
    const auto from = [&](std::size_t first) {
      return TranscriptTokens{
          transcript.text_from(first), memory, endings, tokenizer, tokens.opening(), closing_tokens};
    };
    const auto starts = std::views::iota(std::size_t{0}, transcript.messages.size());
    const auto too_long = [&](std::size_t first) { return !from(first).messages_fit(max_tokens); };
    tokens = from(std::ranges::partition_point(starts, too_long) - starts.begin());
  }
  tokens.cut(max_tokens);
  return std::move(tokens).joined();
}

}  // namespace slipway
