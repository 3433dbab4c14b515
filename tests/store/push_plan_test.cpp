#include "store/push_plan.h"

#include <gtest/gtest.h>

namespace slipway {
namespace {

using PushedPaths = std::vector<std::string>;

PushedPaths deleted_by(const PushedPaths& pushed, const PushedPaths& there) {
  StoredFiles stored;
  for (const std::string& path : there) stored[path] = 1;
  return superseded_weights(pushed, stored);
}

TEST(SupersededWeights, OneFileReplacesShardsAndTheirIndex) {
  const PushedPaths old{"model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors",
                        "model.safetensors.index.json"};
  EXPECT_EQ(deleted_by({"model.safetensors"}, old), old);
  EXPECT_EQ(deleted_by(old, {"model.safetensors"}), PushedPaths{"model.safetensors"});
}

TEST(SupersededWeights, OtherNamesFormatsAndFoldersStay) {
  EXPECT_EQ(deleted_by({"a/model.safetensors", "model-q4.gguf"},
                       {"model.safetensors", "a/b/model.safetensors", "a/model.fp16.safetensors", "a/model.gguf",
                        "a/pytorch_model.bin", "a/adapter_model.safetensors", "model-q8.gguf", "a/config.json"}),
            PushedPaths{});
}

TEST(SupersededWeights, APartOfASetReplacesNothing) {
  const PushedPaths there{"model-00001-of-00002.gguf", "model.gguf"};
  EXPECT_EQ(deleted_by({"model-00002-of-00002.gguf"}, there), PushedPaths{});
  EXPECT_EQ(deleted_by({"model-00001-of-00002.gguf", "model-00002-of-00002.gguf"}, there), PushedPaths{"model.gguf"});
}

TEST(SupersededWeights, AGraphReplacesItsExternalData) {
  EXPECT_EQ(deleted_by({"model.onnx"}, {"model.onnx", "model.onnx.data", "model_int4.onnx"}),
            PushedPaths{"model.onnx.data"});
  EXPECT_EQ(deleted_by({"model.onnx.data"}, {"model.onnx"}), PushedPaths{});
}

TEST(SupersededWeights, AFolderNamedLikeAShardIsNoShard) {
  EXPECT_EQ(weights_set_of("run-1-of-2.x/model.safetensors"), "run-1-of-2.x/model.safetensors");
  EXPECT_EQ(weights_set_of("model.safetensors-00001-of-00002.safetensors"), "model.safetensors");
  EXPECT_EQ(weights_set_of("optimizer.pt"), std::nullopt);
}

}  // namespace
}  // namespace slipway
