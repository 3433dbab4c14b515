#include "base/staged_output.h"

#include "base/byte_source.h"
#include "base/folder.h"
#include "support/errors.h"
#include "support/temporary_folder.h"

namespace slipway {
namespace {

using Names = std::vector<std::string>;
using Scope = StagedOutput::Scope;

class StagedOutputTest : public testing::Test {
 protected:
  static void stage(StagedOutput& staged, const std::string& name, std::string_view content) {
    staged.create(name).write_at(0, std::as_bytes(std::span{content}));
  }

  std::string content(const std::string& name) const { return read_all(*open_file(out / name)); }

  TemporaryFolder root;
  std::filesystem::path out = root.path() / "out";
};

TEST_F(StagedOutputTest, AppearsOnlyOnCommit) {
  {
    StagedOutput staged{out / "", Scope::folder};
    stage(staged, "inner/weights", "new");
    EXPECT_FALSE(entry_exists(out));
    staged.commit();
  }
  EXPECT_EQ(content("inner/weights"), "new");
  EXPECT_EQ(list_folder(root.path()), Names{"out"});
}

TEST_F(StagedOutputTest, WithoutCommitEvenItsParentsGo) {
  for (const Scope scope : {Scope::folder, Scope::files}) {
    StagedOutput staged{out / "deep" / "er", scope};
    stage(staged, "weights", "new");
  }
  EXPECT_EQ(list_folder(root.path()), Names{});
}

TEST_F(StagedOutputTest, ReplacesAWholeFolder) {
  root.write("out/weights", "old");
  root.write("out/stale", "old");
  {
    StagedOutput staged{out, Scope::folder, {"weights", "stale"}};
    stage(staged, "weights", "new");
    EXPECT_EQ(content("weights"), "old");
    staged.commit();
  }
  EXPECT_EQ(content("weights"), "new");
  EXPECT_EQ(list_folder(out), Names{"weights"});
  EXPECT_EQ(list_folder(root.path()), Names{"out"});
}

TEST_F(StagedOutputTest, KeepsAFileThatArrivesMeanwhile) {
  root.write("out/stale", "old");
  StagedOutput staged{out, Scope::folder, {"stale"}};
  stage(staged, "weights", "new");
  root.write("out/notes", "mine");
  staged.commit();
  EXPECT_EQ(list_folder(out), (Names{"notes", "weights"}));
}

TEST_F(StagedOutputTest, TheLaterOfTwoRunsDoesNotOverwrite) {
  StagedOutput first{out, Scope::folder};
  stage(first, "weights", "first");
  StagedOutput second{out, Scope::folder};
  stage(second, "weights", "second");
  first.commit();
  EXPECT_TRUE(fails_with(Kind::bad_input, "is in the way", [&] { second.commit(); }));
  EXPECT_EQ(content("weights"), "first");
}

TEST_F(StagedOutputTest, ClearsWhatAKilledRunLeft) {
  root.write(".slipway-staging-1-0/weights", "half");
  create_directory(root.path() / ".slipway-staging-2-0");
  StagedOutput{out, Scope::folder}.commit();
  EXPECT_EQ(list_folder(root.path()), Names{"out"});
}

/// A run was killed after the old files had left and the new config had arrived.
class CutOffSwitchTest : public StagedOutputTest {
 protected:
  void SetUp() override {
    root.write(staging + "superseded/weights", "old");
    root.write(staging + "new/inner/weights", "new");
    root.write(staging + "new.names", fmt::format("config{0}inner/weights{0}", '\0'));
    root.write("out/config", "new");
  }

  std::string staging = "out/.slipway-staging-1-0/";
};

TEST_F(CutOffSwitchTest, IsFinished) {
  StagedOutput::recover(out, Scope::files);
  EXPECT_EQ(content("inner/weights"), "new");
  EXPECT_EQ(list_folder(out), (Names{"config", "inner"}));
}

TEST_F(CutOffSwitchTest, OverwritesNothingThatHasComeSince) {
  root.write("out/inner/weights", "mine");
  StagedOutput::recover(out, Scope::files);
  EXPECT_EQ(content("inner/weights"), "mine");
  EXPECT_EQ(list_folder(out), (Names{"config", "inner"}));
}

TEST_F(CutOffSwitchTest, BringsNoPartOfAnOutputThatWasRemovedSince) {
  std::filesystem::remove(out / "config");
  StagedOutput::recover(out, Scope::files);
  EXPECT_EQ(list_folder(out), Names{});
}

TEST_F(CutOffSwitchTest, MovesNothingThroughALink) {
  create_directory(root.path() / "elsewhere");
  create_directory_symlink(root.path() / "elsewhere", out / "inner");
  StagedOutput::recover(out, Scope::files);
  EXPECT_EQ(list_folder(root.path() / "elsewhere"), Names{});
}

TEST_F(StagedOutputTest, ForeseesAFullDisk) {
  const StagedOutput staged{out, Scope::folder};
  staged.require_space(1);
  EXPECT_TRUE(fails_with(Kind::environment, "make room", [&] { staged.require_space(UINT64_MAX); }));
}

}  // namespace
}  // namespace slipway
