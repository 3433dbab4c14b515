#include "base/subprocess.h"

#include <csignal>

#include "base/quoting.h"
#include "support/errors.h"

namespace slipway {
namespace {

TEST(Subprocess, GivesItsLinesAndItsStatus) {
  Subprocess shell{{"/bin/sh", "-c", R"(printf '%s\n%s' "$HOME" "$0"; exit 7)", "a b"}, {{"HOME", "elsewhere"}}};
  EXPECT_EQ(shell.read_line(), "elsewhere");
  EXPECT_EQ(shell.read_line(), "a b");
  EXPECT_EQ(shell.read_line(), std::nullopt);
  EXPECT_EQ(shell.wait(60)->text(), "exited with status 7");
}

TEST(Subprocess, IsKilledOnlyIfItIgnoresTheRequestToEnd) {
  Subprocess polite{{"/bin/sh", "-c", "echo; exec sleep 600"}};
  Subprocess stubborn{{"/bin/sh", "-c", "trap '' TERM; echo; exec sleep 600"}};
  polite.read_line();
  stubborn.read_line();
  EXPECT_FALSE(polite.wait(0));
  EXPECT_EQ(polite.stop().signal, SIGTERM);
  EXPECT_EQ(stubborn.stop(0.05).signal, SIGKILL);
}

TEST(Subprocess, AMissingProgramIsAnError) {
  EXPECT_TRUE(fails_with(Kind::not_found, "/no/such: cannot start", [] { const Subprocess missing{{"/no/such"}}; }));
}

TEST(Quoting, AShellReadsBackWhatWasQuoted) {
  for (const std::string text : {"plain", "", "it's", R"($(echo no) `echo no` "\ *)", "~", "a;b"}) {
    EXPECT_EQ((Subprocess{{"/bin/sh", "-c", "printf '<%s>' " + shell_quoted(text)}}.read_line()), "<" + text + ">");
  }
}

TEST(Quoting, OneLineHasNoControlCharacterAndNoHalfCharacter) {
  EXPECT_EQ(one_line("a\n\x1b[2J"), "a  [2J");
  EXPECT_EQ(one_line("a\xC3\xA9", 2), "a...");
}

}  // namespace
}  // namespace slipway
