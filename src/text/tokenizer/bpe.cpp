#include "text/tokenizer/bpe.h"

#include <algorithm>
#include <functional>
#include <queue>
#include <utility>

#include "text/tokenizer/spelling.h"
#include "text/tokenizer/unicode.h"

namespace slipway::tokenizer {
namespace {

constexpr Token absorbed = -1;

std::uint64_t pair_key(Token left, Token right) {
  return (static_cast<std::uint64_t>(left) << 32) | static_cast<std::uint32_t>(right);
}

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
    : definition_{&definition}, index_{definition.tokens}, special_(definition.tokens.size()) {
  rules_.reserve(merges.size());
  for (std::uint32_t rank = 0; const Merge& merge : merges) {
    rules_[pair_key(merge.left, merge.right)] = {rank++, merge.result};
  }
  if (definition.pipeline.byte_fallback) {
    for (int byte = 0; byte < 256; ++byte) fallback_tokens_[byte] = index_.find(fallback_spelling(byte));
  }
  for (const AddedToken& token : definition.added) special_[token.id] = token.special;
}

void Bpe::encode(std::string_view word, bool literal, std::vector<Token>& tokens) const {
  if (definition_->pipeline.ignore_merges) {
    if (const auto whole = index_.find(word); whole && !(literal && special_[*whole])) {
      tokens.push_back(*whole);
      return;
    }
  }
  const std::size_t begin = tokens.size();
  append_characters(word, tokens);
  tokens.resize(begin + merge(std::span{tokens}.subspan(begin), literal));
}

void Bpe::append_characters(std::string_view word, std::vector<Token>& tokens) const {
  const auto fallback = [this](char byte) { return fallback_tokens_[static_cast<unsigned char>(byte)]; };
  bool after_substitute = false;
  while (!word.empty()) {
    const std::string_view character = word.substr(0, character_at(word, 0).size);
    word.remove_prefix(character.size());
    const bool fused = std::exchange(after_substitute, false) && definition_->fuse_substitutes;
    if (const auto token = index_.find(character)) {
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
    const auto rule = rules_.find(pair_key(symbols[position], symbols[links[position].next]));
    return rule == rules_.end() || (literal && special_[rule->second.result]) ? nullptr : &rule->second;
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
