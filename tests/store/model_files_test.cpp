#include "store/model_files.h"

#include "support/errors.h"

namespace slipway {
namespace {

using Names = std::vector<std::string>;

TEST(ModelFiles, SideFilesAreNeitherWeightsNorTrainingLeftovers) {
  for (const char* name : {"config.json", "tokenizer.model", "chat_template.jinja", "README.md", "LICENCE.txt",
                           "modeling_x.py", "additional_chat_templates/tools.jinja"}) {
    EXPECT_TRUE(is_side_file(name)) << name;
  }
  for (const char* name : {"model.safetensors", "model.safetensors.index.json", "optimizer.pt", "trainer_state.json",
                           "onnx/config.json", "slipway.json", "license-classifier.safetensors"}) {
    EXPECT_FALSE(is_side_file(name)) << name;
  }
}

TEST(ModelFiles, AnIndexWinsOverAFileAndSafetensorsOverGguf) {
  EXPECT_EQ(choose_weights(Names{"model.safetensors", "model.safetensors.index.json"}, "m"),
            "model.safetensors.index.json");
  EXPECT_EQ(choose_weights(Names{"a.gguf", "b.safetensors", "old/c.safetensors"}, "m"), "b.safetensors");
}

TEST(ModelFiles, AnIndexNamesEachShardOnceAndOnlyWithinItsFolder) {
  EXPECT_EQ(shards_of(R"({"weight_map": {"x": "b", "y": "a", "z": "b"}})", "index"), (Names{"a", "b"}));
  for (const char* index : {"[]", R"({"weight_map": []})", R"({"weight_map": {"x": 1}})",
                            R"({"weight_map": {"x": "../a"}})", R"({"weight_map": {"x": "/a"}})"}) {
    EXPECT_TRUE(fails_with(Kind::bad_input, "index: 'weight_map'", [&] { shards_of(index, "index"); })) << index;
  }
}

}  // namespace
}  // namespace slipway
