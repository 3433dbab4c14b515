#include "text/tokenizer/added_tokens.h"

#include "base/error.h"
#include "text/tokenizer/unicode.h"

namespace slipway::tokenizer {
namespace {

constexpr std::size_t max_spelling_bytes = 1024;
/// Models of speech add some 100,000 tokens, which share all but their last few bytes.
constexpr std::size_t max_trie_nodes = 1 << 22;

std::uint64_t edge(std::size_t node, char byte) { return (node << 8) | static_cast<unsigned char>(byte); }

bool is_whole_word(std::string_view text, Range range) {
  static const Regex word_character{{R"([\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\p{Join_Control}])", true}};
  const Range before{range.begin > 0 ? range.begin - character_before(text, range.begin).size : 0, range.begin};
  const Range after{range.end, range.end < text.size() ? range.end + character_at(text, range.end).size : range.end};
  return word_character.find_all(before.of(text)).empty() && word_character.find_all(after.of(text)).empty();
}

/// `range` with the white space that the token swallows. The text before `done` has been taken.
Range with_stripped_space(std::string_view text, Range range, const AddedToken& token, std::size_t done) {
  while (token.lstrip && range.begin > done) {
    const auto [code, size] = character_before(text, range.begin);
    if (!is_white_space(code)) break;
    range.begin -= size;
  }
  if (token.rstrip) range.end = std::max(range.end, done);
  while (token.rstrip && range.end < text.size()) {
    const auto [code, size] = character_at(text, range.end);
    if (!is_white_space(code)) break;
    range.end += size;
  }
  return range;
}

}  // namespace

void AddedTokenFinder::add(std::string_view spelling, const AddedToken& token) {
  if (spelling.size() > max_spelling_bytes) {
    throw Error{Kind::bad_input, "added token {} has {} bytes, and the limit is {}", token.id, spelling.size(),
                max_spelling_bytes};
  }
  if (spelling.empty()) return;
  first_bytes_[static_cast<unsigned char>(spelling.front())] = true;
  std::size_t node = 0;
  for (const char byte : spelling) {
    node = edges_.try_emplace(edge(node, byte), nodes_.size()).first->second;
    if (node == nodes_.size()) nodes_.emplace_back();
  }
  if (!nodes_[node]) nodes_[node] = token;
  if (nodes_.size() > max_trie_nodes) {
    throw Error{Kind::bad_input, "the added tokens have over {} bytes, without the beginnings that they share",
                format_count(max_trie_nodes)};
  }
}

AddedTokenFinder::Match AddedTokenFinder::longest_at(const TracedText& text, std::size_t begin) const {
  Match longest;
  if (!first_bytes_[static_cast<unsigned char>(text.text()[begin])]) return longest;
  std::size_t node = 0;
  for (Range range{begin, begin + 1}; range.end <= text.text().size(); ++range.end) {
    const auto next = edges_.find(edge(node, text.text()[range.end - 1]));
    if (next == edges_.end()) break;
    node = next->second;
    const auto& token = nodes_[node];
    if (token && !(token->special && text.touches_literal(range))) longest = {range, &*token};
  }
  return longest;
}

std::vector<Segment> AddedTokenFinder::cut(const TracedText& text) const {
  const std::size_t size = text.text().size();
  std::vector<Segment> segments;
  std::size_t done = 0;
  for (std::size_t offset = 0; offset < size;) {
    const auto [found, token] = longest_at(text, offset);
    offset = token != nullptr ? found.end : offset + 1;
    if (token == nullptr || (token->single_word && !is_whole_word(text.text(), found))) continue;
    const Range range = with_stripped_space(text.text(), found, *token, done);
    if (range.begin > done) segments.push_back({.range = {done, range.begin}});
    segments.push_back({.range = range, .token = token->id});
    done = range.end;
  }
  if (size > done) segments.push_back({.range = {done, size}});
  return segments;
}

}  // namespace slipway::tokenizer
