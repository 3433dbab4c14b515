#include "text/tokenizer/merges.h"

#include <string>
#include <utility>

#include "base/error.h"
#include "base/field.h"
#include "text/tokenizer/unicode.h"

namespace slipway::tokenizer {
namespace {

/// Gemma 3 has about 515,000.
constexpr std::size_t max_possible_merges = 1 << 22;

/// Training makes tokens in the order of their merges, so most results are found without a search.
std::optional<Token> find_join(const TokenTable& tokens, std::string_view left, std::string_view right, Token last) {
  for (const Token id : {last + 1, last}) {
    if (std::cmp_greater_equal(id, tokens.size())) continue;
    const std::string_view whole = tokens[id];
    if (whole.size() == left.size() + right.size() && whole.starts_with(left) && whole.ends_with(right)) return id;
  }
  return tokens.find(std::string{left}.append(right));
}

}  // namespace

bool append_merge(const TokenTable& tokens, std::string_view left, std::string_view right, std::vector<Merge>& merges) {
  const auto first = tokens.find(left);
  const auto second = tokens.find(right);
  const auto result = find_join(tokens, left, right, merges.empty() ? 0 : merges.back().result);
  if (!first || !second || !result) return false;
  merges.push_back({*first, *second, *result});
  return true;
}

std::string why_no_merge(const TokenTable& tokens, std::string_view left, std::string_view right) {
  const std::string join = std::string{left}.append(right);
  const std::string_view missing = !tokens.find(left) ? left : !tokens.find(right) ? right : join;
  return fmt::format("needs the token {}, which is not in the vocabulary", json_quoted(missing));
}

std::vector<Merge> possible_merges(const TokenTable& tokens, const std::function<bool(Token)>& take_part) {
  std::vector<Merge> merges;
  for (Token id = 0; std::cmp_less(id, tokens.size()); ++id) {
    if (!take_part(id)) continue;
    const std::string_view spelling = tokens[id];
    if (spelling.size() > max_merged_token_bytes) {
      throw Error{Kind::bad_input, "token {} has {} bytes, and the limit is {}", id, spelling.size(),
                  max_merged_token_bytes};
    }
    for (std::size_t cut = 1; cut < spelling.size(); ++cut) {
      if (continues_character(spelling[cut])) continue;
      const auto left = tokens.find(spelling.substr(0, cut));
      const auto right = left ? tokens.find(spelling.substr(cut)) : std::nullopt;
      if (right && take_part(*left) && take_part(*right)) merges.push_back({*left, *right, id});
    }
    if (merges.size() > max_possible_merges) {
      throw Error{Kind::bad_input, "the tokens can be merged in over {} ways", format_count(max_possible_merges)};
    }
  }
  return merges;
}

}  // namespace slipway::tokenizer
