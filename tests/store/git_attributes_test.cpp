#include "store/git_attributes.h"

#include <gtest/gtest.h>

namespace slipway {
namespace {

std::string lfs_pattern_for(const std::string& path, std::uint64_t size) {
  const std::string rule = lfs_rule_for(path, size).value_or("");
  return rule.substr(0, rule.find(' '));
}

TEST(GitAttributes, WeightsGoByPatternAndOtherLargeFilesByName) {
  EXPECT_EQ(lfs_pattern_for("run/checkpoint-1/model-00001-of-00002.safetensors", 1), "*.safetensors");
  EXPECT_EQ(lfs_pattern_for("model.onnx.data", 1), "*.onnx.data");
  EXPECT_EQ(lfs_pattern_for("model.safetensors.index.json", 1), "");
  EXPECT_EQ(lfs_pattern_for("training_args.bin", 5000), "");
  EXPECT_EQ(lfs_pattern_for("rank_3_optim_states.pt", 10'000'001), "*.pt");
  EXPECT_EQ(lfs_pattern_for("v1/tokenizer.json", 10'000'000), "");
  EXPECT_EQ(lfs_pattern_for("v1/tokenizer.json", 10'000'001), "tokenizer.json");
  EXPECT_EQ(lfs_pattern_for("!a b*.txt", 10'000'001), R"(\!a[[:space:]]b\*.txt)");
}

TEST(GitAttributes, ALineIsAddedOnceWithTheFilesOwnLineBreak) {
  std::string text = "a x\r\nb y";
  for (const char* line : {"a x", "b y", "c z", "c z"}) add_attributes_line(text, line);
  EXPECT_EQ(text, "a x\r\nb y\r\nc z\r\n");
}

}  // namespace
}  // namespace slipway
