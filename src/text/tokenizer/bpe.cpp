#include "text/tokenizer/bpe.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <queue>
#include <utility>

#include "text/tokenizer/spelling.h"
#include "text/tokenizer/unicode.h"

namespace slipway::tokenizer {
namespace {

constexpr Token absorbed = -1;

/// A merge that was possible when it was queued. The lowest rank goes first, and then the leftmost.
struct Candidate {
  std::uint32_t rank;
  std::uint32_t position;

  auto operator<=>(const Candidate&) const = default;
};

struct Neighbours {
  std::uint32_t previous;
  std::uint32_t next;
};

}  // namespace

Bpe::Bpe(const Definition& definition, std::span<const Merge> merges)
    : definition_{&definition},
      rules_(merges.size()),
      first_rule_(definition.tokens.size() + 1),
      special_(definition.tokens.size()) {
  for (const Merge& merge : merges) ++first_rule_[merge.left];
  std::partial_sum(first_rule_.begin(), first_rule_.end(), first_rule_.begin());
  for (std::uint32_t rank = 0; const Merge& merge : merges) {
    rules_[--first_rule_[merge.left]] = {merge.right, rank++, merge.result};
  }
  for (std::size_t left = 0; left < definition.tokens.size(); ++left) {
    std::ranges::sort(rules_.begin() + first_rule_[left], rules_.begin() + first_rule_[left + 1]);
  }
  if (definition.pipeline.byte_fallback) {
    for (int byte = 0; byte < 256; ++byte) fallback_tokens_[byte] = definition.tokens.find(fallback_spelling(byte));
  }
  for (const AddedToken& token : definition.added) special_[token.id] = token.special;
}

void Bpe::encode(std::string_view word, bool literal, std::vector<Token>& tokens) const {
  if (definition_->pipeline.ignore_merges) {
    if (const auto whole = definition_->tokens.find(word); whole && !(literal && special_[*whole])) {
      tokens.push_back(*whole);
      return;
    }
  }
  const std::size_t begin = tokens.size();
  append_characters(word, tokens);
  tokens.resize(begin + merge(std::span{tokens}.subspan(begin), literal));
}

const Bpe::Rule* Bpe::find_rule(Token left, Token right) const {
  const Rule* begin = rules_.data() + first_rule_[left];
  // Of a merge that is listed twice, the later one counts.
  const Rule* after = std::ranges::upper_bound(begin, rules_.data() + first_rule_[left + 1], right, {}, &Rule::right);
  return after != begin && after[-1].right == right ? after - 1 : nullptr;
}

void Bpe::append_characters(std::string_view word, std::vector<Token>& tokens) const {
  const auto fallback = [this](char byte) { return fallback_tokens_[static_cast<unsigned char>(byte)]; };
  bool after_substitute = false;
  while (!word.empty()) {
    const std::string_view character = word.substr(0, character_at(word, 0).size);
    word.remove_prefix(character.size());
    const bool fused = std::exchange(after_substitute, false) && definition_->fuse_substitutes;
    if (const auto token = definition_->tokens.find(character)) {
      tokens.push_back(*token);
    } else if (std::ranges::all_of(character, [&](char byte) { return fallback(byte).has_value(); })) {
      for (const char byte : character) tokens.push_back(*fallback(byte));
    } else if (definition_->substitute) {
      if (!fused) tokens.push_back(*definition_->substitute);
      after_substitute = true;
    }
  }
}

std::size_t Bpe::merge(std::span<Token> symbols, bool literal) const {
  const auto size = static_cast<std::uint32_t>(symbols.size());
  if (size < 2) return size;
  // The first symbol's `previous` wraps round, so a position of `size` or more means none on either side.
  std::vector<Neighbours> links(size);
  for (std::uint32_t position = 0; position < size; ++position) links[position] = {position - 1, position + 1};

  std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> queue;
  const auto rule_at = [&](std::uint32_t position) -> const Rule* {
    if (position >= size || symbols[position] == absorbed || links[position].next >= size) return nullptr;
    const Rule* rule = find_rule(symbols[position], symbols[links[position].next]);
    return rule != nullptr && literal && special_[rule->result] ? nullptr : rule;
  };
  const auto consider = [&](std::uint32_t position) {
    if (const Rule* rule = rule_at(position)) queue.emplace(rule->rank, position);
  };
  for (std::uint32_t position = 0; position < size; ++position) consider(position);

  while (!queue.empty()) {
    const auto [rank, position] = queue.top();
    queue.pop();
    const Rule* rule = rule_at(position);
    if (rule == nullptr || rule->rank != rank) continue;
    Neighbours& link = links[position];
    symbols[position] = rule->result;
    symbols[link.next] = absorbed;
    link.next = links[link.next].next;
    if (link.next < size) links[link.next].previous = position;
    consider(link.previous);
    consider(position);
  }
  return size - std::ranges::remove(symbols, absorbed).size();
}

}  // namespace slipway::tokenizer
