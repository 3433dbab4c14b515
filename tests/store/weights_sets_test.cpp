#include "store/weights_sets.h"

#include <gtest/gtest.h>

namespace slipway {
namespace {

using PushedPaths = std::vector<std::string>;

PushedPaths deleted_by(const PushedPaths& pushed, const PushedPaths& there, const WeightsParts& parts = {}) {
  return superseded_weights(pushed, parts, there);
}

TEST(SupersededWeights, OneFileReplacesShardsAndTheirIndex) {
  const PushedPaths old{"model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors",
                        "model.safetensors.index.json"};
  EXPECT_EQ(deleted_by({"model.safetensors"}, old), old);
  EXPECT_EQ(deleted_by(old, {"model.safetensors"}, {{old[2], {old[0], old[1]}}}), PushedPaths{"model.safetensors"});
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

TEST(SupersededWeights, WhatCannotBeLoadedAloneReplacesNothing) {
  const std::string index = "model.safetensors.index.json";
  const PushedPaths shards{"model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"};
  EXPECT_EQ(deleted_by(shards, {index, "model.safetensors"}), PushedPaths{});
  EXPECT_EQ(deleted_by({index}, shards), PushedPaths{});
  EXPECT_EQ(deleted_by({index, shards[0]}, {"model.safetensors"}, {{index, shards}}), PushedPaths{});
  EXPECT_EQ(deleted_by({index, shards[0]}, {shards[1], "model.safetensors"}, {{index, shards}}),
            PushedPaths{"model.safetensors"});
}

TEST(SupersededWeights, AGraphReplacesTheExternalDataThatItDoesNotName) {
  const PushedPaths there{"model.onnx", "model.onnx.data", "model_int4.onnx"};
  EXPECT_EQ(deleted_by({"model.onnx"}, there, {{"model.onnx", PushedPaths{}}}), PushedPaths{"model.onnx.data"});
  EXPECT_EQ(deleted_by({"model.onnx"}, there, {{"model.onnx", PushedPaths{"model.onnx.data"}}}), PushedPaths{});
  EXPECT_EQ(deleted_by({"model.onnx.data"}, {"model.onnx"}), PushedPaths{});
}

TEST(SupersededWeights, AFolderNamedLikeAShardIsNoShard) {
  EXPECT_EQ(weights_set_of("run-1-of-2.x/model.safetensors"), "run-1-of-2.x/model.safetensors");
  EXPECT_EQ(weights_set_of("model.safetensors-00001-of-00002.safetensors"), "model.safetensors");
  EXPECT_EQ(weights_set_of("optimizer.pt"), std::nullopt);
}

}  // namespace
}  // namespace slipway
