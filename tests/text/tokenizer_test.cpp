#include "text/tokenizer.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>

#include "support/chance.h"
#include "support/errors.h"
#include "support/tiny_tokenizer.h"
#include "text/tokenizer/pipelines.h"

namespace slipway {
namespace {

using Tokens = std::vector<Token>;

class TokenizerTest : public testing::Test {
 protected:
  Tokenizer load() const { return Tokenizer::load(files.checkpoint()); }

  TinyTokenizer files;
};

TEST_F(TokenizerTest, MergesByRankAndThenFromTheLeft) {
  const Token bc = files.merge("b", "c");
  files.merge("a", "b");
  const Token aa = files.merge("a", "a");
  EXPECT_EQ(load().encode("abc"), (Tokens{'a', bc}));
  EXPECT_EQ(load().encode("aaa"), (Tokens{aa, 'a'}));
}

TEST_F(TokenizerTest, KeepsASpecialTokenAsTextWhereverItTouchesALiteralPiece) {
  const Token end = files.add_whole("<e>");
  const Tokenizer tokenizer = load();
  const Tokens spelled{'<', 'e', '>'};
  EXPECT_EQ(tokenizer.encode({{"<e>", true}}), spelled);
  EXPECT_EQ(tokenizer.encode({{"<e", true}, {">", false}}), spelled);
  EXPECT_EQ(tokenizer.encode({{"<", false}, {"e", true}, {">", false}}), spelled);
  EXPECT_EQ(tokenizer.encode({{"<", false}, {"", true}, {"e>", false}}), Tokens{end});
  EXPECT_EQ(tokenizer.encode({{"<e>", false}, {"<", true}, {"<e>", false}}), (Tokens{end, '<', end}));
}

TEST_F(TokenizerTest, LiteralTextCannotHideTheTemplatesSpecialToken) {
  const Token end = files.add_whole("<e>");
  files.add_whole("x<e>");
  EXPECT_EQ(load().encode({{"x", true}, {"<e>", false}}), (Tokens{'x', end}));
}

TEST_F(TokenizerTest, FindsOrdinaryAddedTokensInLiteralText) {
  const Token word = files.add_whole("<w>", "{}");
  EXPECT_EQ(load().encode({{"<w>", true}}), Tokens{word});
}

TEST_F(TokenizerTest, NormalizingLiteralTextMakesNoSpecialToken) {
  files.set("/normalizer", R"({"type": "NFKC"})");
  const Token end = files.add_whole("<e>", R"({"special": true, "normalized": true})");
  const Tokenizer tokenizer = load();
  EXPECT_EQ(tokenizer.encode("＜e＞"), Tokens{end});
  EXPECT_EQ(tokenizer.encode({{"＜", true}, {"e>", false}}), (Tokens{'<', 'e', '>'}));
  EXPECT_EQ(tokenizer.encode({{"<e>", false}, {"ﬁ", true}, {"<e>", false}}), (Tokens{end, 'f', 'i', end}));
}

TEST_F(TokenizerTest, MergingLiteralTextMakesNoSpecialToken) {
  files.merge("e", "n");
  const Token end = files.merge("en", "d");
  files.add_whole("end");
  files.set("/model/ignore_merges", "true");
  EXPECT_EQ(load().encode({{"end", true}}), (Tokens{end - 1, 'd'}));
}

TEST_F(TokenizerTest, CutsBetweenPiecesChangeNothing) {
  files.set("/normalizer", R"({"type": "NFC"})");
  files.merge("a", "b");
  files.merge("Ġ", "ab");
  const Tokenizer tokenizer = load();
  const std::string text = "ab  ab e\u0301 12";
  for (std::size_t cut = 0; cut <= text.size(); ++cut) {
    EXPECT_EQ(tokenizer.encode({{text.substr(0, cut), false}, {text.substr(cut), true}}), tokenizer.encode(text));
  }
}

TEST_F(TokenizerTest, AddsExactlyOneBos) {
  const Token bos = files.add_whole("<s>");
  files.put_before_prompts(bos);
  const Tokenizer tokenizer = load();
  EXPECT_EQ(tokenizer.with_special_tokens({}), Tokens{bos});
  EXPECT_EQ(tokenizer.with_special_tokens(tokenizer.encode("a")), (Tokens{bos, 'a'}));
  EXPECT_EQ(tokenizer.with_special_tokens(tokenizer.encode("<s>a")), (Tokens{bos, 'a'}));
  EXPECT_EQ(tokenizer.with_special_tokens(tokenizer.encode({{"<s>", true}})), (Tokens{bos, '<', 's', '>'}));
}

TEST_F(TokenizerTest, GathersEndTokensFromEveryFile) {
  files.settings["eos_token"] = "</s>";
  files.generation["eos_token_id"] = {7, 256, 99999};
  files.config["eos_token_id"] = 9;
  const Tokenizer tokenizer = load();
  EXPECT_TRUE(std::ranges::equal(tokenizer.end_tokens(), Tokens{256, 7, 9}));
  EXPECT_EQ(tokenizer.eos(), 256);
  EXPECT_EQ(tokenizer.bos(), std::nullopt);
  EXPECT_TRUE(tokenizer.is_special(256));
  EXPECT_FALSE(tokenizer.is_special(7));
}

TEST_F(TokenizerTest, GivesNothingForAnIdOutsideTheVocabulary) {
  const Tokenizer tokenizer = load();
  EXPECT_EQ(tokenizer.size(), 256);
  EXPECT_EQ(tokenizer.piece(255), "\xFF");
  for (const Token id : {-1, 256}) {
    EXPECT_EQ(tokenizer.piece(id), "");
    EXPECT_FALSE(tokenizer.is_special(id));
  }
}

TEST_F(TokenizerTest, SentencePieceMarksSpacesAndFallsBackToBytes) {
  EXPECT_FALSE(load().strips_leading_space());
  files = TinyTokenizer{TinyTokenizer::Family::sentencepiece};
  const Token word = files.merge("▁", "a");
  const Tokenizer tokenizer = load();
  EXPECT_EQ(tokenizer.encode("aé"), (Tokens{word, 0xC3, 0xA9}));
  EXPECT_EQ(tokenizer.piece(word), " a");
  EXPECT_EQ(tokenizer.piece(0xC3), "\xC3");
  EXPECT_TRUE(tokenizer.strips_leading_space());
}

TEST_F(TokenizerTest, AByteLevelTokenizerThatNamesLlamasClassKeepsItsPipeline) {
  files.settings["tokenizer_class"] = "LlamaTokenizerFast";
  EXPECT_EQ(load().encode("a b"), (Tokens{'a', ' ', 'b'}));
}

TEST_F(TokenizerTest, RefusesInvalidUtf8) {
  const Tokenizer tokenizer = load();
  for (const char* text : {"a\x80", "a\xC0\xAF", "a\xED\xA0\x80", "a\xE2\x82", "a\xF4\x90\x80\x80"}) {
    EXPECT_TRUE(fails_with(Kind::bad_input, "at offset 1", [&] { tokenizer.encode(text); }));
  }
}

TEST_F(TokenizerTest, StopsAPatternThatBacktracksWithoutEnd) {
  files.set("/pre_tokenizer", R"({"type": "Split", "pattern": {"Regex": "(a+)+$"}, "behavior": "Isolated"})");
  EXPECT_TRUE(fails_with(Kind::bad_input, "too costly", [&] { load().encode(std::string(100, 'a') + "b"); }));
}

TEST_F(TokenizerTest, StopsANormalizerThatMultipliesTheText) {
  files.set("/normalizer", R"({"type": "Sequence"})");
  const Json doubling = {{"type", "Replace"}, {"pattern", {{"String", "a"}}}, {"content", "aa"}};
  files.json["normalizer"]["normalizers"] = Json(30, doubling);
  EXPECT_TRUE(fails_with(Kind::bad_input, "times as long", [&] { load().encode("a"); }));
}

TEST(TokenizerFiles, AnErrorNamesTheFieldAndTheCause) {
  const std::array<const char*, 3> cases[] = {
      {"/model/type", R"("Unigram")", R"(tokenizer.json: 'model.type' is "Unigram", which is not supported)"},
      {"/model/dropout", "0.1", "'model.dropout' is not supported"},
      {"/model/end_of_word_suffix", R"("</w>")", "'model.end_of_word_suffix' is not supported"},
      {"/model/vocab", "[]", "'model.vocab' must be an object, not a list"},
      {"/model/vocab/a", "-1", "'model.vocab.a' must be a whole number from 0"},
      {"/model/vocab/a", "4000000000", "'model.vocab.a' must be a whole number from 0"},
      {"/model/vocab/b", "97", R"('model.vocab.b' has the same id as "a")"},
      {"/model/merges", R"(["a b"])", R"('model.merges[0]' needs the token "ab")"},
      {"/model/merges", R"([["a"]])", "'model.merges[0]' must name two tokens"},
      {"/normalizer", R"({"type": "Precompiled"})", R"('normalizer.type' is "Precompiled")"},
      {"/normalizer", R"({"type": "Prepend"})", "'normalizer.prepend' is missing; it must be a string"},
      {"/normalizer", R"({"type": "Replace", "pattern": {"Regex": "\\w"}})", R"(uses \w, which is not supported)"},
      {"/normalizer", R"({"type": "Replace", "pattern": {"Regex": "[a[b]]"}})", "uses [ inside a class"},
      {"/normalizer", R"({"type": "Replace", "pattern": {"Regex": "(a\\"}})", "is not valid"},
      {"/pre_tokenizer", R"({"type": "Metaspace", "replacement": ""})", "replacement' must be one character"},
      {"/pre_tokenizer/use_regex", R"("yes")", "'pre_tokenizer.use_regex' must be true or false"},
      {"/decoder", R"({"type": "WordPiece"})", R"('decoder.type' is "WordPiece")"},
      {"/post_processor", R"({"type": "RobertaProcessing"})", R"('post_processor.type' is "RobertaProcessing")"},
      {"/added_tokens", R"([{"id": 256, "content": 5}])", "'added_tokens[0].content' must be a string"},
  };
  for (const auto& [place, value, words] : cases) {
    TinyTokenizer files;
    files.set(place, value);
    EXPECT_TRUE(fails_with(Kind::bad_input, words, [&] { Tokenizer::load(files.checkpoint()); })) << words;
  }
}

Checkpoint with_model_members(std::string_view members) {
  const std::string text = R"({"decoder": {"type": "Fuse"}, "model": {)" + std::string{members} + "}}";
  return {.files = {{"tokenizer.json", bytes_in_memory("tokenizer.json", text)}}};
}

TEST(TokenizerFiles, EverySpellingOfTheSameJsonGivesTheSameTokens) {
  for (const char* members : {
           R"("vocab": {"/": 0, "😀": 1, "/😀": 2, "\t": 3}, "merges": ["/ 😀"])",
           R"("vocab": {"\u0009": 3, "\/\ud83d\uDE00": 2, "\ud83d\ude00": 1, "/": 0}, "merges": [["\/", "😀"]])",
           R"("merges": ["/ 😀"], "vocab": {"/": 0, "😀": 1, "/😀": 2, "\t": 3})",
           R"("vocab": {"/": 7, "😀": 1, "/😀": 2, "\t": 3, "/": 0}, "merges": ["/ 😀"])",
           R"("vocab": {"/": 0, "😀": 1.0, "/😀": 2e0, "\t": 3}, "merges": [], "merges": ["/ 😀"])",
       }) {
    EXPECT_EQ(Tokenizer::load(with_model_members(members)).encode("😀/😀\t/"), (Tokens{1, 2, 3, 0})) << members;
  }
}

TEST(TokenizerFiles, MalformedJsonIsRefusedWhereverItIs) {
  for (const char* vocabulary : {R"({"a": 01})", R"({"a": 0,})", R"({"\x": 0})", R"({"\u00g0": 0})", R"({"\ud83d": 0})",
                                 R"({"\ude00\ude00": 0})", "{\"\n\": 0}", "{\"\xC3\": 0}", R"({"a" 0})",
                                 R"({"a": 0}, "other": [1 2])", R"({"a\)"}) {
    const Checkpoint files = with_model_members(fmt::format(R"("vocab": {}, "merges": [])", vocabulary));
    EXPECT_TRUE(fails_with(Kind::bad_input, "not valid JSON", [&] { Tokenizer::load(files); })) << vocabulary;
  }
}

TEST_F(TokenizerTest, FindsTokensAfterAddingManyMoreThanTheVocabularyHas) {
  for (int index = 0; index < 2000; ++index)
    files.settings["extra_special_tokens"].push_back(fmt::format("<{}>", index));
  EXPECT_EQ(load().encode("a<0><1999>"), (Tokens{'a', 256, 2255}));
}

TEST_F(TokenizerTest, RefusesAnUnknownClassAndAMissingFile) {
  files.settings["tokenizer_class"] = "T5Tokenizer";
  EXPECT_TRUE(fails_with(Kind::bad_input, R"('tokenizer_class' is "T5Tokenizer")", [&] { load(); }));
  EXPECT_TRUE(fails_with(Kind::bad_input, "no tokenizer.json", [] { Tokenizer::load({.origin = "empty"}); }));
}

TEST_F(TokenizerTest, PiecesJoinToAnyTextWhateverTheMerges) {
  for (unsigned seed = 0; seed < 10; ++seed) {
    Chance chance{seed};
    files = TinyTokenizer{};
    std::vector<std::string> spellings{"a", "b", "1", "Ġ", "Ã", "©"};
    for (int merges = 0; merges < 40; ++merges) {
      const std::string left = chance.one_of(spellings);
      const std::string right = chance.one_of(spellings);
      files.merge(left, right);
      spellings.push_back(left + right);
    }
    files.add_whole("{{");
    const Tokenizer tokenizer = load();
    for (int texts = 0; texts < 100; ++texts) {
      const MarkedText text{{chance.text(15), false}, {chance.text(15), true}};
      std::string decoded;
      for (const Token token : tokenizer.encode(text)) decoded += tokenizer.piece(token);
      ASSERT_EQ(decoded, joined(text)) << seed;
    }
  }
}

TEST_F(TokenizerTest, CountingAPatternsWorkChangesNoTokenAndLeavesRoom) {
  files.merge("Ġ", "Ġ");
  files.merge("a", "b");
  files.merge("Ġ", "ab");
  std::string text = std::string(20'000, ' ') + std::string(20'000, 'A') + "." + std::string(20'000, '\n');
  for (unsigned seed = 0; seed < 2000; ++seed) text += Chance{seed}.text(20);
  const auto tokens_with = [&](const std::string& pattern) {
    files.json["pre_tokenizer"] = {
        {"type", "Sequence"},
        {"pretokenizers", Json::array({{{"type", "Split"}, {"pattern", {{"Regex", pattern}}}, {"behavior", "Isolated"}},
                                       {{"type", "ByteLevel"}, {"add_prefix_space", false}, {"use_regex", false}}})}};
    return load().encode(text);
  };
  for (const std::string_view known : {tokenizer::llama3_pattern, tokenizer::gpt4o_pattern}) {
    EXPECT_TRUE(tokens_with(fmt::format("(?:{})", known)) == tokens_with(std::string{known}));
  }
}

TEST(TokenizerFiles, WhatWouldMultiplyTheWorkIsRefused) {
  const std::string metaspace = R"({"type": "Metaspace", "replacement": "_"})";
  const std::array<std::string, 3> cases[] = {
      {"/pre_tokenizer", fmt::format(R"({{"type": "Sequence", "pretokenizers": [{0}, {0}, {0}]}})", metaspace),
       "third Metaspace"},
      {"/post_processor/special_tokens/first/ids", dump_json(Json(std::vector<int>(65))), "at most 64"},
      {"/model", fmt::format(R"({{"type": "WordPiece", "unk_token": "a", "vocab": {{"a": 0, "{:a<513}": 1}}}})", ""),
       "has 513 bytes"},
  };
  for (const auto& refused : cases) {
    TinyTokenizer files;
    files.put_before_prompts(0);
    files.set(refused[0], refused[1]);
    EXPECT_TRUE(fails_with(Kind::bad_input, refused[2], [&] { Tokenizer::load(files.checkpoint()); })) << refused[0];
  }
  TinyTokenizer files;
  files.generation["eos_token_id"] = std::vector<int>(1025);
  EXPECT_TRUE(fails_with(Kind::bad_input, "at most 1024", [&] { Tokenizer::load(files.checkpoint()); }));
}

}  // namespace
}  // namespace slipway
