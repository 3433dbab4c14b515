#include "measure/passages.h"

#include <algorithm>
#include <deque>
#include <utility>

#include "base/error.h"

namespace slipway {
namespace {

constexpr std::size_t max_decoded_tokens = 32;
constexpr std::size_t max_round_tokens = 2048;
constexpr std::size_t max_logit_rows = 256;
constexpr std::size_t max_logit_bytes = std::size_t{64} << 20;

/// The first `length` tokens of the prefix and the text together, which must have more than that.
ScoredPassage make_passage(std::span<const Token> prefix, std::span<const Token> text, std::size_t length) {
  std::vector<Token> tokens{prefix.begin(), prefix.end()};
  tokens.insert(tokens.end(), text.begin(), text.begin() + std::min(text.size(), length + 1));
  const Token following = tokens[length];
  tokens.resize(length);
  return {{std::move(tokens), std::min(max_decoded_tokens, length / 4)}, following};
}

}  // namespace

std::vector<Token> prompt_prefix(const Tokenizer& tokenizer) {
  const std::vector<Token> text = tokenizer.encode("a");
  std::vector<Token> tokens = tokenizer.with_special_tokens(text);
  tokens.erase(std::ranges::search(tokens, text).begin(), tokens.end());
  return tokens;
}

std::vector<ScoredPassage> cut_passages(const Corpus& corpus, std::size_t tokens, std::size_t context_length) {
  std::vector<ScoredPassage> passages;
  std::size_t chat_left = tokens / 4;
  for (const std::vector<Token>& conversation : corpus.conversations) {
    if (chat_left == 0 || conversation.size() < 2) continue;
    const std::size_t length = std::min({conversation.size() - 1, chat_left, context_length});
    passages.push_back(make_passage({}, conversation, length));
    passages.back().is_chat = true;
    chat_left -= length;
    tokens -= length;
  }

  const std::size_t prefix = corpus.prefix.size();
  std::deque<std::span<const Token>> unread{corpus.sections.begin(), corpus.sections.end()};
  for (std::size_t longest = first_passage_tokens; tokens > 0 && !unread.empty(); unread.pop_front()) {
    const std::span<const Token> text = unread.front();
    if (text.size() < 2) continue;
    const std::size_t length = std::min({prefix + text.size() - 1, longest, tokens, context_length});
    passages.push_back(make_passage(corpus.prefix, text, length));
    // The token that this passage predicts last is the first of the next one.
    if (length > prefix) unread.push_back(text.subspan(length - prefix));
    tokens -= length;
    longest = passage_tokens;
  }
  return passages;
}

void require_vocabulary(std::span<const ScoredPassage> passages, std::size_t vocabulary_size,
                        std::string_view text_name) {
  for (const ScoredPassage& scored : passages) {
    const Token highest = std::max(std::ranges::max(scored.passage.tokens), scored.following);
    if (std::cmp_greater_equal(highest, vocabulary_size)) {
      throw Error{Kind::bad_input,
                  "the tokenizer gives token {} for {}, but the model has only {}; use its own tokenizer", highest,
                  text_name, format_count(vocabulary_size)};
    }
  }
}

std::vector<Round> in_rounds(std::span<const ScoredPassage> passages) {
  std::vector<Round> rounds;
  for (const ScoredPassage& scored : passages) {
    const std::size_t tokens = scored.passage.tokens.size();
    if (rounds.empty() || rounds.back().tokens + tokens > max_round_tokens) rounds.emplace_back();
    rounds.back().passages.push_back(scored.passage);
    rounds.back().tokens += tokens;
  }
  return rounds;
}

std::size_t logit_rows_at_once(std::size_t vocabulary_size) {
  return std::clamp<std::size_t>(max_logit_bytes / sizeof(float) / vocabulary_size, 1, max_logit_rows);
}

}  // namespace slipway
