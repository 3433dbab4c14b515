#include "measure/passages.h"

#include <gtest/gtest.h>

#include <iterator>
#include <numeric>
#include <sstream>

#include "measure/sample_text.h"
#include "support/errors.h"
#include "support/temporary_folder.h"

namespace slipway {
namespace {

std::vector<Token> counting(Token first, std::size_t count) {
  std::vector<Token> tokens(count);
  std::ranges::iota(tokens, first);
  return tokens;
}

TEST(Passages, HaveTheTokensAskedForAndFitTheContext) {
  const Corpus corpus{{7}, {counting(1000, 900), counting(2000, 300), counting(3000, 2000)}, {counting(9000, 400)}};
  for (const std::size_t context : {2, 100, 4096}) {
    for (const std::size_t wanted : {1, 5, 700, 2048}) {
      std::size_t tokens = 0;
      for (const ScoredPassage& scored : cut_passages(corpus, wanted, context)) {
        tokens += scored.passage.tokens.size();
        EXPECT_LE(scored.passage.tokens.size(), context);
        EXPECT_EQ(scored.passage.tokens.front(), scored.is_chat ? 9000 : 7);
      }
      EXPECT_EQ(tokens, wanted) << "context " << context;
    }
  }
}

TEST(Passages, PredictEachTokenOfAShortTextOnce) {
  for (const std::vector<Token>& prefix : {std::vector<Token>{}, {7}}) {
    std::vector<Token> targets;
    for (const ScoredPassage& scored : cut_passages({prefix, {counting(1000, 1500)}}, 2048, 4096)) {
      for (std::size_t i = prefix.size(); i < scored.passage.tokens.size(); ++i) targets.push_back(scored.target(i));
    }
    EXPECT_EQ(targets, counting(1001, 1499));
  }
}

TEST(Passages, SectionsTakeTurns) {
  const auto passages = cut_passages({{}, {counting(0, 5000), counting(5000, 5000)}}, 1000, 4096);
  ASSERT_EQ(passages.size(), 3);
  EXPECT_EQ(passages[0].passage.tokens, counting(0, 640));
  EXPECT_EQ(passages[1].passage.tokens, counting(5000, 224));
  EXPECT_EQ(passages[2].passage.tokens, counting(640, 136));
}

TEST(SampleText, IsLongEnoughEvenAtOneTokenAWord) {
  std::size_t predicted = 0;
  for (const std::string& section : built_in_sections()) {
    std::istringstream words{section};
    predicted += std::distance(std::istream_iterator<std::string>{words}, {}) - 1;
  }
  EXPECT_GE(predicted, 2048);
}

TEST(SampleText, ReadsWhatWindowsSavesAndRefusesOtherEncodings) {
  const TemporaryFolder folder;
  EXPECT_EQ(read_sample_text(folder.write("a", "\uFEFFé\r\nb\rc"), 9), "é\nb\nc");
  for (const std::string& content : {std::string{"a\nb\xE9 c"}, std::string{"\n\0a\0", 4}}) {
    EXPECT_TRUE(
        fails_with(Kind::bad_input, "line 2 is not UTF-8", [&] { read_sample_text(folder.write("b", content), 9); }));
  }
}

TEST(SampleText, ReadsWholeCharactersFromTheStartOfALargeFile) {
  const TemporaryFolder folder;
  std::string content;
  while (content.size() < 100'000) content += "語";
  const std::string start = read_sample_text(folder.write("a", content), 1);
  EXPECT_LT(start.size(), content.size());
  EXPECT_TRUE(start.ends_with("語"));
}

}  // namespace
}  // namespace slipway
