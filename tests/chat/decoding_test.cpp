#include <gtest/gtest.h>

#include <random>

#include "chat/candidate_decoder.h"

namespace slipway {
namespace {

using Texts = std::vector<std::string>;

/// What each push gives, then what finish() gives.
template <typename Filter>
Texts passed(Filter filter, const Texts& parts) {
  Texts texts;
  for (const std::string& part : parts) texts.push_back(filter.push(part));
  texts.push_back(filter.finish());
  return texts;
}

std::string concatenated(const Texts& texts) {
  std::string whole;
  for (const std::string& text : texts) whole += text;
  return whole;
}

Choice push(CandidateDecoder& decoder, std::string bytes, bool special = false, Finish finish = Finish::none) {
  return decoder.push({.sampled = {.bytes = std::move(bytes)}}, special, finish);
}

TEST(Utf8Decoder, HoldsACharacterBackUntilItIsComplete) {
  EXPECT_EQ(passed(Utf8Decoder{}, {"a\xF0", "\x9F\x98", "\x80z"}), (Texts{"a", "", "😀z", ""}));
}

TEST(Utf8Decoder, ReplacesAnUnfinishedCharacterOnce) {
  EXPECT_EQ(passed(Utf8Decoder{}, {"\xE2\x82", "x", "\xF0\x9F"}), (Texts{"", "\uFFFDx", "", "\uFFFD"}));
}

TEST(Utf8Decoder, ReplacesEachByteOfAFormThatIsNeverValid) {
  for (const std::string bytes :
       {"\x80", "\xFF", "\xC0\xAF", "\xE0\x9F\xBF", "\xED\xA0\x80", "\xF0\x8F\xBF\xBF", "\xF4\x90\x80\x80"}) {
    EXPECT_EQ(Utf8Decoder{}.push(bytes), concatenated(Texts(bytes.size(), "\uFFFD")));
    EXPECT_FALSE(is_valid_utf8(bytes));
  }
}

TEST(Utf8Decoder, KeepsTheCharactersAtEachBoundary) {
  EXPECT_TRUE(is_valid_utf8("\x7F\u0080\u07FF\u0800\uD7FF\uE000\uFFFD\U00010000\U0010FFFF"));
}

TEST(StopFilter, FindsAStopSplitAcrossParts) {
  EXPECT_EQ(passed(StopFilter{{"You:"}}, {"Hi. Y", "ou", ": no", "more"}), (Texts{"Hi. ", "", "", "", ""}));
}

TEST(StopFilter, KeepsTheTextThatSharesAPartWithTheStop) {
  EXPECT_EQ(passed(StopFilter{{"\n"}}, {"end", ".\n\n"}), (Texts{"end", ".", ""}));
}

TEST(StopFilter, ReleasesAFalseStart) {
  EXPECT_EQ(passed(StopFilter{{"aab"}}, {"aa", "a", "c", "a"}), (Texts{"", "a", "aac", "", "a"}));
}

TEST(StopFilter, TakesTheLongerOfTwoStopsThatEndTogether) {
  EXPECT_EQ(passed(StopFilter{{":", "You:"}}, {"so You:"}), (Texts{"so ", ""}));
}

TEST(CandidateDecoder, GivesTheSameTextHoweverTheBytesAreCut) {
  const Texts alphabet{"a", "b", " ", "é", "\xC3", "\xA9", "😀", "\xF0\x9F"};
  const Texts stops{"aba", "bé", "😀😀", "é a"};
  std::mt19937 random{1};  // NOLINT(bugprone-random-generator-seed): the cases must be the same on every run.
  int stopped = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    std::string bytes;
    for (int i = 0; i < 12; ++i) bytes += alphabet[random() % alphabet.size()];
    CandidateDecoder at_once{stops, true};
    const Choice expected = push(at_once, bytes, false, Finish::length);

    CandidateDecoder in_parts{stops, true};
    std::string text;
    Choice part;
    for (std::size_t at = 0; part.ending == Ending::none;) {
      const std::string piece = bytes.substr(at, 1 + random() % 3);
      at += piece.size();
      part = push(in_parts, piece, false, at == bytes.size() ? Finish::length : Finish::none);
      ASSERT_TRUE(is_valid_utf8(part.text));
      text += part.text;
    }
    ASSERT_EQ(text, expected.text);
    ASSERT_EQ(part.ending, expected.ending);
    stopped += part.ending == Ending::stop ? 1 : 0;
  }
  EXPECT_GT(stopped, 100);
  EXPECT_LT(stopped, 1900);
}

TEST(CandidateDecoder, ASpecialTokenAddsNoTextUnlessItIsAStop) {
  CandidateDecoder decoder{{"<|eot|>", "pad"}, false};
  EXPECT_EQ(push(decoder, "a<").text, "a");
  const Choice skipped = push(decoder, "<|pad|>", true);
  EXPECT_EQ(skipped.text, "");
  EXPECT_EQ(skipped.ending, Ending::none);
  const Choice last = push(decoder, "<|eot|>", true);
  EXPECT_EQ(last.text, "<");
  EXPECT_EQ(last.ending, Ending::stop);
}

TEST(CandidateDecoder, AnEndTokenAddsNoTextButReleasesWhatWasHeld) {
  CandidateDecoder decoder{{"ab"}, false};
  EXPECT_EQ(push(decoder, "a\xC3").text, "");
  const Choice last = push(decoder, "end", false, Finish::stop_token);
  EXPECT_EQ(last.text, "a\uFFFD");
  EXPECT_EQ(last.ending, Ending::stop);
}

TEST(CandidateDecoder, DropsOnlyOneSpaceAndOnlyAtTheStart) {
  CandidateDecoder decoder{{}, true};
  push(decoder, "<s>", true);
  EXPECT_EQ(push(decoder, "  é").text, " é");
  const Choice second = push(decoder, " b");
  EXPECT_EQ(second.text, " b");
  EXPECT_EQ(second.tokens.at(0).text_offset, 2);
}

}  // namespace
}  // namespace slipway
