#include "formats/gguf/vocabulary.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "support/errors.h"
#include "support/tiny_tokenizer.h"
#include "text/tokenizer.h"

namespace slipway {
namespace {

using Tokens = std::vector<Token>;

constexpr std::size_t embedding_rows = 300;

Tokenizer restore(const GgufVocabulary& vocabulary) { return Tokenizer::load({.files = tokenizer_files(vocabulary)}); }

class GgufVocabularyTest : public testing::Test {
 protected:
  GgufVocabulary exported() const { return gguf_vocabulary(files.checkpoint(), embedding_rows); }

  testing::AssertionResult is_refused(std::string_view words) const {
    return fails_with(Kind::bad_input, words, [&] { exported(); });
  }

  TinyTokenizer files;
};

TEST_F(GgufVocabularyTest, PadsToTheEmbeddingWithTokensThatNoTextGives) {
  const Token taken = files.add_whole("[PAD299]", "{}");
  const GgufVocabulary vocabulary = exported();
  ASSERT_EQ(vocabulary.tokens.size(), embedding_rows);
  EXPECT_EQ(vocabulary.tokens[embedding_rows - 1], "[PAD299]_");
  EXPECT_EQ(vocabulary.token_types[taken], GgufVocabulary::user_defined);
  EXPECT_EQ(std::ranges::count(vocabulary.token_types, GgufVocabulary::unused), embedding_rows - 257);
  EXPECT_EQ(restore(vocabulary).size(), 257);
}

TEST_F(GgufVocabularyTest, RefusesMoreTokensThanRows) {
  EXPECT_TRUE(fails_with(Kind::bad_input, "256 tokens but the embedding has only 255 rows",
                         [&] { gguf_vocabulary(files.checkpoint(), 255); }));
}

TEST_F(GgufVocabularyTest, KeepsWhatLlamaCppHasNoKeyFor) {
  files.set("/normalizer", R"({"type": "NFC"})");
  const Token bos = files.add_whole("<s>", R"({"special": true, "rstrip": true})");
  files.put_before_prompts(bos);
  files.generation["eos_token_id"] = {4, 3, 2, 1};
  const GgufVocabulary vocabulary = exported();
  EXPECT_EQ(vocabulary.pre_tokenizer, "gpt-2");
  EXPECT_EQ(vocabulary.eot_id, 3);

  const Tokenizer tokenizer = restore(vocabulary);
  EXPECT_EQ(tokenizer.encode("<s> e\u0301"), (Tokens{bos, 0xC3, 0xA9}));
  EXPECT_EQ(tokenizer.with_special_tokens({}), Tokens{bos});
  EXPECT_TRUE(std::ranges::equal(tokenizer.end_tokens(), Tokens{4, 3, 2, 1}));
  EXPECT_FALSE(tokenizer.is_special(4));
}

TEST_F(GgufVocabularyTest, DescribesAPipelineThatHasNoName) {
  files.set("/normalizer", R"({"type": "NFKC"})");
  EXPECT_TRUE(is_refused("NFKC"));
}

TEST_F(GgufVocabularyTest, RefusesTwoTokensBeforeAPrompt) {
  files.put_before_prompts(1);
  files.set("/post_processor/special_tokens/first/ids", "[1, 2]");
  EXPECT_TRUE(is_refused("something other than one BOS"));
}

TEST_F(GgufVocabularyTest, RefusesMergesThatScoresCannotExpress) {
  files = TinyTokenizer{TinyTokenizer::Family::sentencepiece};
  files.merge("b", "c");
  files.merge("a", "b");
  files.merge("ab", "c");
  EXPECT_TRUE(is_refused(R"(would cut "abc" otherwise)"));
}

TEST_F(GgufVocabularyTest, ReadsAnotherToolsScoresAndDefaults) {
  using enum GgufVocabulary::Type;
  const Tokenizer tokenizer = restore({.model = "llama",
                                       .tokens = {"<s>", "<|im_end|>", "▁", "a", "b", "▁a", "ab"},
                                       .token_types = {control, control, normal, normal, normal, normal, normal},
                                       .scores = {0, 0, 0, 0, 0, -2, -1},
                                       .bos_id = 0});
  EXPECT_EQ(tokenizer.with_special_tokens(tokenizer.encode("ab<|im_end|>a")), (Tokens{0, 2, 6, 1, 5}));
  EXPECT_EQ(tokenizer.eos(), 1);
}

TEST_F(GgufVocabularyTest, ChecksEveryField) {
  const std::pair<const char*, std::function<void(GgufVocabulary&)>> cases[] = {
      {R"(model is "bert")", [](auto& damaged) { damaged.model = "bert"; }},
      {R"(pre is "falcon")", [](auto& damaged) { damaged.pre_tokenizer = "falcon"; }},
      {"must have from 1", [](auto& damaged) { damaged.tokens = {}; }},
      {"token 5 of", [](auto& damaged) { damaged.tokens.set(5, "\xFF"); }},
      {R"(has "a" twice)", [](auto& damaged) { damaged.tokens.set(5, "a"); }},
      {"299 entries for 300 tokens", [](auto& damaged) { damaged.token_types.pop_back(); }},
      {R"(the merge "a")", [](auto& damaged) { damaged.merges = {"a"}; }},
      {"bos_token_id is 300", [](auto& damaged) { damaged.bos_id = 300; }},
      {"'end_tokens[0]' must be a whole number", [](auto& damaged) { damaged.details = R"({"end_tokens": [256]})"; }},
      {"is not an added token", [](auto& damaged) { damaged.details = R"({"added_tokens": [{"id": 1}]})"; }},
      {"a number for each", [](auto& damaged) { damaged = {.model = "llama", .tokens = {"a"}, .scores = {NAN}}; }},
  };
  for (const auto& [words, damage] : cases) {
    GgufVocabulary vocabulary = exported();
    damage(vocabulary);
    EXPECT_TRUE(fails_with(Kind::bad_input, words, [&] { tokenizer_files(vocabulary); })) << words;
  }
}

}  // namespace
}  // namespace slipway
