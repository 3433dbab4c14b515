#include "formats/gguf/vocabulary_scores.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "base/error.h"
#include "base/field.h"
#include "text/tokenizer/bpe.h"

namespace slipway {
namespace {

/// Trying every cut of a token takes quadratic time. Real ones have under 100 bytes.
constexpr std::size_t max_token_bytes = 512;

}  // namespace

std::vector<float> scores_from_merges(const tokenizer::Definition& definition, std::size_t count) {
  std::vector<float> scores(count, -static_cast<float>(definition.merges.size()) - 1);
  for (float score = -1; const tokenizer::Merge& merge : definition.merges) {
    scores[merge.result] = std::max(scores[merge.result], score--);
  }
  return scores;
}

std::vector<tokenizer::Merge> merges_from_scores(const GgufVocabulary& vocabulary) {
  const std::vector<float>& scores = vocabulary.scores;
  if (scores.size() != vocabulary.tokens.size() || std::ranges::any_of(scores, [](float x) { return std::isnan(x); })) {
    throw Error{Kind::bad_input, "tokenizer.ggml.scores must have a number for each token"};
  }
  const tokenizer::TokenIndex index{vocabulary.tokens};
  const auto is_normal = [&](std::optional<Token> id) {
    return id && vocabulary.type_of(*id) == GgufVocabulary::normal;
  };
  std::vector<tokenizer::Merge> merges;
  for (Token id = 0; id < std::ssize(vocabulary.tokens); ++id) {
    if (!is_normal(id)) continue;
    const std::string_view spelling = vocabulary.tokens[id];
    if (spelling.size() > max_token_bytes) {
      throw Error{Kind::bad_input, "token {} has {} bytes, and the limit is {}", id, spelling.size(), max_token_bytes};
    }
    // A longer left side goes first, as the leftmost pair does in a run of one character.
    for (std::size_t cut = spelling.size(); cut-- > 1;) {
      const auto left = index.find(spelling.substr(0, cut));
      if (!is_normal(left)) continue;
      if (const auto right = index.find(spelling.substr(cut)); is_normal(right)) merges.push_back({*left, *right, id});
    }
  }
  std::ranges::stable_sort(merges, std::greater{}, [&](const tokenizer::Merge& merge) { return scores[merge.result]; });
  return merges;
}

void require_faithful_scores(const tokenizer::Definition& definition, const GgufVocabulary& vocabulary) {
  const tokenizer::Bpe by_rank{definition, definition.merges};
  const tokenizer::Bpe by_score{definition, merges_from_scores(vocabulary)};
  for (Token id = 0; id < std::ssize(definition.tokens); ++id) {
    if (vocabulary.type_of(id) != GgufVocabulary::normal) continue;
    std::vector<Token> expected;
    std::vector<Token> actual;
    by_rank.encode(definition.tokens[id], false, expected);
    by_score.encode(definition.tokens[id], false, actual);
    if (actual != expected) {
      throw Error{Kind::bad_input,
                  "GGUF cannot hold this tokenizer: llama.cpp merges by score, and would cut {} otherwise than the "
                  "merges do",
                  json_quoted(definition.tokens[id])};
    }
  }
}

}  // namespace slipway
