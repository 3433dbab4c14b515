#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/field.h"
#include "text/tokenizer/definition.h"

// The parts of read_definition().
namespace slipway::tokenizer {

/// The classes of transformers that are supported. All but the first build their own pipeline, and take only the
/// vocabulary, the merges and the post-processor from the files.
enum class TokenizerClass { generic, gpt2, llama, qwen2, gemma, bert };

/// Each is absent if there is no such file.
struct Documents {
  Field tokenizer;           ///< tokenizer.json, perhaps without its vocabulary and merges
  Field settings;            ///< tokenizer_config.json
  Field special_tokens_map;  ///< special_tokens_map.json
  Field added_tokens;        ///< added_tokens.json
  Field generation;          ///< generation_config.json
  Field config;              ///< config.json
};

TokenizerClass choose_class(const Documents& documents);

/// Of any class but the generic one.
Pipeline class_pipeline(TokenizerClass type, const Field& settings);

/// The pipeline as tokenizer.json describes it.
Pipeline read_pipeline(const Field& tokenizer);

/// Of a field that holds a regular expression, which is checked.
Pattern read_regex(const Field& field);

/// Both set the tokens and the merges.
Field read_tokenizer_json(const ByteSource& file, Definition& definition);
void read_vocabulary_and_merges(const ByteSource& vocabulary, const ByteSource& merges, Definition& definition);

/// Of vocab.txt, which has a token on each line.
TokenTable read_token_lines(const ByteSource& file);

/// Whether tokenizer.json's `model` is WordPiece.
bool is_word_piece(const Field& model);

/// Both also give the added and named tokens that the file implies, and the generic class's pipeline.
Definition read_sentencepiece(const ByteSource& file, const Documents& documents, TokenizerClass type);
Definition read_tekken(const ByteSource& file);

/// Adds what the documents say to the added and named tokens, and sets the end tokens. `vocabulary` is where the
/// definition's tokens came from.
void read_special_tokens(const Documents& documents, TokenizerClass type, const Field& vocabulary,
                         Definition& definition);

/// The spellings of the added tokens that the documents list, by their stated ids.
std::map<std::int64_t, std::string> listed_spellings(const Documents& documents);

/// The components of a Sequence, at any depth, or else the component itself. `list` is the Sequence's key for them.
std::vector<Field> components_of(const Field& component, std::string_view list);

}  // namespace slipway::tokenizer
