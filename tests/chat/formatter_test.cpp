#include "chat/formatter.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <string>
#include <vector>

#include "chat/transcript.h"
#include "support/errors.h"
#include "support/tiny_tokenizer.h"

namespace slipway {
namespace {

/// Every byte is a token, so a limit counts bytes.
class FormatterTest : public testing::Test {
 protected:
  Tokenizer tokenizer() const { return Tokenizer::load(files.checkpoint()); }

  std::string text_of(std::span<const Token> tokens) const {
    const Tokenizer loaded = tokenizer();
    std::string text;
    for (const Token token : tokens) text += loaded.piece(token);
    return text;
  }

  std::vector<Token> tokens(std::optional<std::size_t> limit = {}) const {
    return encode_scene(formatter, scene, tokenizer(), limit);
  }

  std::string cut_to(std::size_t limit) const { return text_of(tokens(limit)); }

  Token add_bos(bool before_prompts) {
    const Token bos = files.add_whole("<s>");
    files.settings["bos_token"] = "<s>";
    if (before_prompts) files.put_before_prompts(bos);
    return bos;
  }

  TinyTokenizer files;
  Formatter formatter{"{memory}|", "{prompt}|", "{bot_name}:{message};", "{user_name}:{message};", "{bot_name}:"};
  Scene scene{"B", "U", "memory", "prompt", {{false, "one"}, {true, "two"}, {false, "three"}}};
};

TEST_F(FormatterTest, DefaultsWriteMemoryPromptHistoryAndResponse) {
  formatter = {};
  const std::string expected = "B's Persona: memory\n####\nprompt\n<START>\nU: one\nB: two\nU: three\nB:";
  EXPECT_EQ(joined(format_scene(formatter, scene)), expected);
  EXPECT_EQ(text_of(tokens()), expected);
}

TEST_F(FormatterTest, EmptyTemplatesWriteNothing) {
  formatter.memory_template = formatter.prompt_template = formatter.bot_template = formatter.response_template = "";
  EXPECT_EQ(cut_to(100), "U:one;U:three;");
  EXPECT_EQ(cut_to(3), "ee;");
  formatter.user_template = "";
  EXPECT_EQ(cut_to(1), "");
}

TEST_F(FormatterTest, BracesInValuesStayAndDoubledOnesInTemplatesAreOne) {
  formatter.response_template = "{{bot_name}} {} { {bot_name}";
  scene = {"{user_name}", "{message}", "{prompt}", "{{memory}}", {{false, "{bot_name} {0} {"}}};
  EXPECT_EQ(cut_to(100), "{prompt}|{{memory}}|{message}:{bot_name} {0} {;{bot_name} {} { {user_name}");
}

TEST_F(FormatterTest, OnlyTemplatesSpellSpecialTokens) {
  const Token end = files.add_whole("<end>");
  formatter.user_template = "{user_name}<{message}<end>";
  scene = {"<end>", "<end>", "<end>", "<end>", {{false, "end>"}, {true, "<end>"}}};
  EXPECT_EQ(std::ranges::count(tokens(), end), 1);
  EXPECT_EQ(text_of(tokens()), "<end>|<end>|<end><end><end><end>:<end>;<end>:");
}

TEST_F(FormatterTest, ThePromptAndThenTheOldestHistoryLoseTheirStart) {
  EXPECT_EQ(cut_to(36), "memory|prompt|U:one;B:two;U:three;B:");
  EXPECT_EQ(cut_to(35), "memory|rompt|U:one;B:two;U:three;B:");
  EXPECT_EQ(cut_to(26), "memory|ne;B:two;U:three;B:");
  EXPECT_EQ(cut_to(14), "memory|hree;B:");
}

TEST_F(FormatterTest, MemoryLosesItsEndDownToHalfOnlyIfSomethingHasToGo) {
  scene.memory = "0123456789012345678901234567890123456789";
  EXPECT_EQ(cut_to(70), scene.memory + "|prompt|U:one;B:two;U:three;B:");
  EXPECT_EQ(cut_to(21), "0123456789;U:three;B:");
}

TEST_F(FormatterTest, ByMessageKeepsOnlyWholeOnes) {
  formatter.truncate_by_message = true;
  EXPECT_EQ(cut_to(36), "memory|prompt|U:one;B:two;U:three;B:");
  EXPECT_EQ(cut_to(35), "memory|U:one;B:two;U:three;B:");
  EXPECT_EQ(cut_to(29), "memory|U:one;B:two;U:three;B:");
  EXPECT_EQ(cut_to(28), "memory|B:two;U:three;B:");
  EXPECT_EQ(cut_to(17), "memory|U:three;B:");
  EXPECT_EQ(cut_to(16), "memory|B:");
}

TEST_F(FormatterTest, OneBosAndTheResponseSurviveEveryLimit) {
  for (const bool by_tokenizer : {false, true}) {
    const Token bos = add_bos(by_tokenizer);
    for (const std::string start : {"<s>{memory}|", "<s>", ""}) {
      if (start.empty() && !by_tokenizer) continue;
      formatter.memory_template = start;
      for (std::size_t limit = 3; limit < 80; ++limit) {
        formatter.truncate_by_message = limit % 2 == 0;
        const std::vector<Token> cut = tokens(limit / 2 + 2);
        EXPECT_LE(cut.size(), limit / 2 + 2);
        EXPECT_EQ(cut.front(), bos);
        EXPECT_EQ(std::ranges::count(cut, bos), 1);
        EXPECT_EQ(std::vector(cut.end() - 2, cut.end()), (std::vector<Token>{'B', ':'}));
      }
    }
  }
}

TEST_F(FormatterTest, ALimitBelowWhatIsNeverCutIsAnError) {
  add_bos(true);
  EXPECT_EQ(cut_to(3), "<s>B:");
  EXPECT_TRUE(fails_with(Kind::bad_input, "max_input_tokens is 2", [&] { tokens(2); }));
}

TEST_F(FormatterTest, NoCutSplitsACharacter) {
  scene = {"B", "U", "日本語日本語", "", {{false, "日本語日本語"}}};
  EXPECT_EQ(cut_to(14), "日本語;B:");
}

TEST_F(FormatterTest, TokensMergeAcrossThePartsAsInOneText) {
  files.set("/pre_tokenizer/use_regex", "false");
  files.merge("|", "p");
  files.merge(";", "B");
  const std::vector<Token> whole = tokenizer().encode(joined(format_scene(formatter, scene)));
  ASSERT_EQ(whole.size(), 33U);
  EXPECT_EQ(tokens(33), whole);
  EXPECT_EQ(cut_to(14), "memory:three;B:");
}

TEST_F(FormatterTest, ATranscriptIsCutOnceForItsLongestEnding) {
  scene.history.insert(scene.history.begin(), 500, {false, "long ago"});
  const std::vector<MarkedText> endings{{{"a"}}, {{"abcde"}}};
  const auto [context, tails] = fit_transcript(format_transcript(formatter, scene), endings, tokenizer(), 20, 2);
  EXPECT_EQ(text_of(context), "memory|three;");
  EXPECT_EQ(text_of(tails[0]), "a");
  EXPECT_EQ(text_of(tails[1]), "abcde");
}

TEST(TemplateProblem, NamesPlaceholdersThatATemplateDoesNotHave) {
  EXPECT_EQ(template_problem("bot_template", "{bot_name} to {user_name}: {message} {{json}} {\"a\": 1}"), std::nullopt);
  EXPECT_EQ(template_problem("memory_template", ""), std::nullopt);
  const std::string problem = template_problem("response_template", "{message}{botname}").value_or("");
  EXPECT_TRUE(problem.contains("{message}") && problem.contains("{botname}") && problem.contains("{bot_name}"));
}

}  // namespace
}  // namespace slipway
