#include <gtest/gtest.h>
#include <wordexp.h>

#include <ranges>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "cli/examples.h"
#include "cli/program.h"
#include "cli/tab_completion.h"
#include "convert/target.h"
#include "support/errors.h"

namespace slipway {
namespace {

using Words = std::vector<std::string>;

/// As a shell splits them, up to a redirection or the end of a substitution.
Words shell_words(std::string_view arguments) {
  const std::string plain{arguments.substr(0, arguments.find_first_of(">)"))};
  wordexp_t expansion{};
  if (wordexp(plain.c_str(), &expansion, WRDE_NOCMD) != 0) throw Error{Kind::bad_input, "a shell refuses {}", plain};
  Words words{expansion.we_wordv, expansion.we_wordv + expansion.we_wordc};
  wordfree(&expansion);
  return words;
}

Words offered(const Words& typed, ListReleaseIds release_ids = [] { return Words{}; }) {
  const std::string lines = complete_words(typed, release_ids);
  Words words;
  for (const auto part : std::views::split(lines, '\n')) {
    const std::string_view line{part};
    if (!line.empty()) words.emplace_back(line.substr(0, line.find('\t')));
  }
  return words;
}

TEST(HelpExamples, EveryCommandHasOneAndNothingElseDoes) {
  std::set<std::string> defined;
  std::set<std::string> shown;
  for (const auto& [name, command] : define_commands()) defined.insert(name);
  for (const HelpExample& example : help_examples()) shown.emplace(example.command());
  EXPECT_TRUE(defined.contains("convert"));
  EXPECT_EQ(shown, defined) << "see src/cli/assets/examples.txt";
}

TEST(HelpExamples, EachParsesAndSaysWhatItDoes) {
  for (const HelpExample& example : help_examples()) {
    SCOPED_TRACE(example.line);
    EXPECT_TRUE(example.comment.starts_with("# "));
    Words words = shell_words(example.arguments());
    EXPECT_NO_THROW(parse_command_line(define_commands(), words));
    for (std::size_t i = 1; i < words.size(); ++i) {
      if (words[i - 1] != "--to") continue;
      EXPECT_NO_THROW(parse_target(words[i]));
    }
    words.emplace_back("--misspelt");
    EXPECT_TRUE(fails_with(Kind::bad_input, "--misspelt", [&] { parse_command_line(define_commands(), words); }));
  }
}

TEST(TabCompletion, OffersEveryCommandAndEveryFlagWithItsHelp) {
  const std::string first_words = complete_words(Words{""});
  for (const auto& [name, command] : define_commands()) {
    EXPECT_TRUE(first_words.contains(fmt::format("{}\t{}\n", name, command.summary))) << name;
    const std::string flags = complete_words(Words{name, "-"});
    for (const Command::Parameter& parameter : command.parameters()) {
      const std::string line =
          fmt::format("{}\t{}\n", parameter.name.substr(0, parameter.name.find(' ')), parameter.help);
      EXPECT_EQ(flags.contains(line), parameter.name.starts_with('-')) << name << ' ' << parameter.name;
    }
  }
}

TEST(TabCompletion, OffersOnlyValuesThatTheHelpNamesOrThatAreTargets) {
  std::size_t checked = 0;
  for (const auto& [name, command] : define_commands()) {
    Words positions{name};
    for (const Command::Parameter& parameter : command.parameters()) {
      const bool is_flag = parameter.name.starts_with('-');
      if (is_flag && !parameter.name.contains(' ')) continue;
      if (!is_flag) positions.emplace_back("");
      const Words typed = is_flag ? Words{name, parameter.name.substr(0, parameter.name.find(' ')), ""} : positions;
      for (const std::string& value : offered(typed)) {
        if (value == ":files") continue;
        ++checked;
        EXPECT_TRUE(parameter.name.ends_with("TARGET") ? target_name(parse_target(value)) == value
                                                       : parameter.help.contains(value))
            << name << ' ' << parameter.name << ' ' << value;
      }
    }
  }
  EXPECT_GT(checked, 50U);
}

TEST(TabCompletion, KnowsWhichArgumentIsBeingTyped) {
  const Words files{":files"};
  EXPECT_EQ(offered({"convert", "--to", "gguf:q4"}), (Words{"gguf:q4_k_m", "gguf:q4_0"}));
  EXPECT_EQ(offered({"convert", "--dtype=b"}), Words{"--dtype=bf16"});
  EXPECT_EQ(offered({"convert", "--lora=a"}), files);
  EXPECT_EQ(offered({"convert", "--to", "fp8", "--force", "model", "--dtype=f16", "o"}), files);
  EXPECT_EQ(offered({"variant", "--json", "story-v1", "gpu", "onnx:i"}), (Words{"onnx:int8", "onnx:int4"}));
  EXPECT_EQ(offered({"rollback", "story", ""}), (Words{"--json", "--help"}));
  EXPECT_EQ(offered({"ship", "--to", "onnx"}), Words{});
  EXPECT_EQ(offered({"ab", "poet-v1", "s"}, [] { return Words{"story-v1", "poet-v1"}; }), Words{"story-v1"});
  EXPECT_EQ(offered({"--v"}), Words{"--version"});
  for (const Words& typed : std::vector<Words>{
           {}, {"launch", ""}, {"serve", "--port", ""}, {"show", ""}, {"convert", "--force="}, {"convert", "--no="}}) {
    EXPECT_EQ(offered(typed), Words{});
  }
}

}  // namespace
}  // namespace slipway
