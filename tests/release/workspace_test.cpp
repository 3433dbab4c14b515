#include "release/workspace.h"

#include <gtest/gtest.h>

#include "base/folder.h"
#include "support/temporary_folder.h"

namespace slipway {
namespace {

std::string keep(const TemporaryFolder& home, std::string_view name) {
  Workspace workspace{home.path()};
  std::filesystem::create_directory(workspace.artifact());
  return workspace.keep(name).lexically_relative(home.path());
}

TEST(Workspace, EachNameGetsItsNextVersion) {
  const TemporaryFolder home;
  EXPECT_EQ(keep(home, "story"), "releases/story-v1");
  home.write("releases/story-v9/model.gguf", "");
  home.write("releases/story-v20-v1/model.gguf", "");
  EXPECT_EQ(keep(home, "story"), "releases/story-v10");
  EXPECT_EQ(keep(home, "../it's 1.5/"), "releases/it-s-1.5-v1");
  EXPECT_EQ(keep(home, ".."), "releases/model-v1");
  EXPECT_TRUE(list_folder(home.path() / "staging").empty());
}

TEST(Workspace, ClearsWhatAKilledRunLeftAndNothingElse) {
  const TemporaryFolder home;
  const Workspace live{home.path()};
  const auto abandoned = home.write("staging/slipway-work-dead/artifact/model.gguf", "");
  const auto foreign = home.write("staging/notes.txt", "");
  const Workspace next{home.path()};
  EXPECT_FALSE(exists(abandoned));
  EXPECT_TRUE(exists(foreign));
  EXPECT_TRUE(exists(live.artifact().parent_path()));
}

}  // namespace
}  // namespace slipway
