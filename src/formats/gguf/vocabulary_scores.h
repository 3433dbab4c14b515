#pragma once

#include <vector>

#include "formats/gguf/vocabulary.h"
#include "text/tokenizer/definition.h"

// For SentencePiece's BPE, llama.cpp reads no merges. It joins any two neighbours that spell a token, the one with the
// highest score first.
namespace slipway {

/// For `count` tokens: the earlier the first merge that makes a token, the higher its score.
std::vector<float> scores_from_merges(const tokenizer::Definition& definition, std::size_t count);

/// Every way to make a normal or user-defined token from two others, by falling score. `tokens` are the vocabulary's.
std::vector<tokenizer::Merge> merges_from_scores(const GgufVocabulary& vocabulary, const tokenizer::TokenTable& tokens);

/// Throws bad_input if merging by score would cut some token's own spelling otherwise than the definition does.
void require_faithful_scores(const tokenizer::Definition& definition, const GgufVocabulary& vocabulary);

}  // namespace slipway
