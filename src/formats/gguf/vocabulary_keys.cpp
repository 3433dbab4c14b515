#include "formats/gguf/vocabulary_keys.h"

#include <utility>

namespace slipway {
namespace {

void for_each_field(GgufVocabulary& vocabulary, const auto& visit) {
  visit("tokenizer.ggml.model", vocabulary.model);
  visit("tokenizer.ggml.pre", vocabulary.pre_tokenizer);
  visit("tokenizer.ggml.tokens", vocabulary.tokens);
  visit("tokenizer.ggml.token_type", vocabulary.token_types);
  visit("tokenizer.ggml.scores", vocabulary.scores);
  visit("tokenizer.ggml.merges", vocabulary.merges);
  visit("tokenizer.ggml.bos_token_id", vocabulary.bos_id);
  visit("tokenizer.ggml.eos_token_id", vocabulary.eos_id);
  visit("tokenizer.ggml.eot_token_id", vocabulary.eot_id);
  visit("tokenizer.ggml.eom_token_id", vocabulary.eom_id);
  visit("tokenizer.ggml.unknown_token_id", vocabulary.unknown_id);
  visit("tokenizer.ggml.padding_token_id", vocabulary.padding_id);
  visit("tokenizer.ggml.add_bos_token", vocabulary.add_bos);
  visit("tokenizer.ggml.add_eos_token", vocabulary.add_eos);
  visit("tokenizer.ggml.add_space_prefix", vocabulary.add_space_prefix);
  visit("general.name", vocabulary.model_name);
  visit("slipway.tokenizer", vocabulary.details);
}

struct Put {
  GgufMetadata& metadata;

  template <typename Container>
  void operator()(const char* key, Container& field) const {
    if (!field.empty()) metadata[key] = std::move(field);
  }

  template <typename T>
  void operator()(const char* key, std::optional<T>& field) const {
    if (field) metadata[key] = *field;
  }
};

struct Take {
  GgufMetadata& metadata;

  template <typename Container>
  void operator()(const char* key, Container& field) const {
    field = take<Container>(metadata, key).value_or(Container{});
  }

  void operator()(const char* key, std::optional<bool>& field) const { field = take<bool>(metadata, key); }

  /// Some converters write -1, signed or not, for a token that there is not.
  void operator()(const char* key, std::optional<Token>& field) const {
    const std::int64_t id = take<std::int64_t>(metadata, key).value_or(-1);
    if (id == -1 || id == UINT32_MAX) return;
    if (!std::in_range<Token>(id))
      throw Error{Kind::bad_input, "the metadata key {:?} is {}, which is no token", key, id};
    field = static_cast<Token>(id);
  }
};

}  // namespace

void put_vocabulary(GgufMetadata& metadata, GgufVocabulary vocabulary) { for_each_field(vocabulary, Put{metadata}); }

GgufVocabulary take_vocabulary(GgufMetadata& metadata) {
  GgufVocabulary vocabulary;
  for_each_field(vocabulary, Take{metadata});
  return vocabulary;
}

}  // namespace slipway
