#include "formats/gguf/vocabulary_scores.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <tuple>

#include "base/error.h"
#include "base/field.h"
#include "text/tokenizer/bpe.h"
#include "text/tokenizer/merges.h"

namespace slipway {

std::vector<float> scores_from_merges(const tokenizer::Definition& definition, std::size_t count) {
  std::vector<float> scores(count, -static_cast<float>(definition.merges.size()) - 1);
  for (float score = -1; const tokenizer::Merge& merge : definition.merges) {
    scores[merge.result] = std::max(scores[merge.result], score--);
  }
  return scores;
}

std::vector<tokenizer::Merge> merges_from_scores(const GgufVocabulary& vocabulary,
                                                 const tokenizer::TokenTable& tokens) {
  const std::vector<float>& scores = vocabulary.scores;
  if (scores.size() != vocabulary.tokens.size() || std::ranges::any_of(scores, [](float x) { return std::isnan(x); })) {
    throw Error{Kind::bad_input, "tokenizer.ggml.scores must have a number for each token"};
  }
  std::vector<tokenizer::Merge> merges = tokenizer::possible_merges(tokens, [&](Token id) {
    const auto type = vocabulary.type_of(id);
    return type == GgufVocabulary::normal ||
           (type == GgufVocabulary::user_defined && tokens[id].size() <= tokenizer::max_merged_token_bytes);
  });
  // Of equal scores llama.cpp takes the leftmost pair. In a run of one character that is the one with the longest left.
  std::ranges::stable_sort(merges, std::greater{}, [&](const tokenizer::Merge& merge) {
    return std::tuple{scores[merge.result], tokens[merge.left].size(), tokens[merge.right].size()};
  });
  return merges;
}

void require_faithful_scores(const tokenizer::Definition& definition, const GgufVocabulary& vocabulary) {
  const tokenizer::Bpe by_rank{definition, definition.merges};
  const tokenizer::Bpe by_score{definition, merges_from_scores(vocabulary, definition.tokens)};
  std::vector<Token> expected;
  std::vector<Token> actual;
  for (Token id = 0; id < std::ssize(definition.tokens); ++id) {
    if (vocabulary.type_of(id) != GgufVocabulary::normal) continue;
    expected.clear();
    actual.clear();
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
