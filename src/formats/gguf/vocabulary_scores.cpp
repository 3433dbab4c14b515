#include "formats/gguf/vocabulary_scores.h"

#include <algorithm>
#include <bitset>
#include <cmath>
#include <functional>
#include <span>
#include <tuple>

#include "base/error.h"
#include "base/field.h"
#include "text/tokenizer/bpe.h"
#include "text/tokenizer/merges.h"

namespace slipway {
namespace {

/// Tells cheaply of most words that two lists of merges must cut them alike. A merge acts only where the bytes on each
/// side of its seam are neighbours, and merges that have the same rank in both lists act alike.
class DisputedSeams {
 public:
  DisputedSeams(const tokenizer::Definition& definition, std::span<const tokenizer::Merge> others) {
    const auto mark = [&](std::span<const tokenizer::Merge> these, std::span<const tokenizer::Merge> those) {
      for (std::size_t rank = 0; rank < these.size(); ++rank) {
        if (rank < those.size() && these[rank] == those[rank]) continue;
        const std::string_view left = definition.tokens[these[rank].left];
        const std::string_view right = definition.tokens[these[rank].right];
        seams_.set(seam(left.back(), right.front()));
        // A fallback token is not spelled as the byte that it stands for.
        if (left.contains("<0x") || right.contains("<0x")) is_blind_ = true;
      }
    };
    mark(definition.merges, others);
    mark(others, definition.merges);
  }

  bool may_affect(std::string_view word) const {
    const auto is_disputed = [this](char left, char right) { return seams_[seam(left, right)]; };
    return is_blind_ || std::ranges::adjacent_find(word, is_disputed) != word.end();
  }

 private:
  static std::size_t seam(unsigned char left, unsigned char right) { return (std::size_t{left} << 8) | right; }

  std::bitset<1 << 16> seams_;
  bool is_blind_ = false;
};

}  // namespace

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
    // Spaces have become marks by the time of merging. llama.cpp's converter spells Gemma's runs with real ones.
    if (tokens[id].contains(' ')) return false;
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
  const std::vector<tokenizer::Merge> scored = merges_from_scores(vocabulary, definition.tokens);
  const tokenizer::Bpe by_score{definition, scored};
  const DisputedSeams disputed{definition, scored};
  std::vector<Token> expected;
  std::vector<Token> actual;
  for (Token id = 0; id < std::ssize(definition.tokens); ++id) {
    if (vocabulary.type_of(id) != GgufVocabulary::normal || !disputed.may_affect(definition.tokens[id])) continue;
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
