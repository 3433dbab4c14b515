#include "store/model_files.h"

#include "support/errors.h"
#include "support/temporary_folder.h"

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

TEST(ModelFiles, ATrainersStateIsNeverWeights) {
  for (const char* name : {"training_args.bin", "optimizer.pt", "optimizer.bin", "scheduler.pt", "scaler.pt",
                           "rng_state_3.pth", "bf16_zero_pp_rank_0_mp_rank_00_optim_states.pt"}) {
    EXPECT_FALSE(is_weights_file(name)) << name;
  }
  for (const char* name : {"pytorch_model.bin", "last.ckpt", "consolidated.00.pth", "weights.pt.index.json"}) {
    EXPECT_TRUE(is_weights_file(name)) << name;
  }
}

std::string chosen_among(const Names& names) {
  const TemporaryFolder folder;
  for (const std::string& name : names) folder.write(name, "");
  return choose_weights(*find_source(folder.path()).folder);
}

TEST(ModelFiles, UsualNamesWinAndThenSafetensorsGgufAndPickles) {
  EXPECT_EQ(chosen_among({"model.safetensors", "model.safetensors.index.json"}), "model.safetensors.index.json");
  EXPECT_EQ(chosen_among({"model.safetensors", "pytorch_model.bin.index.json"}), "model.safetensors");
  EXPECT_EQ(chosen_among({"consolidated.safetensors", "pytorch_model.bin"}), "pytorch_model.bin");
  EXPECT_EQ(chosen_among({"adapter_model.safetensors", "pytorch_model.bin"}), "pytorch_model.bin");
  EXPECT_EQ(chosen_among({"a.gguf", "b.safetensors", "._b.safetensors", "old/c.safetensors"}), "b.safetensors");
  EXPECT_EQ(chosen_among({"last.ckpt", "optimizer.pt", "training_args.bin"}), "last.ckpt");
}

TEST(ModelFiles, NoChoiceIsGuessed) {
  EXPECT_TRUE(fails_with(Kind::bad_input, "several weights files", [] { chosen_among({"a.pt", "b.ckpt"}); }));
  EXPECT_TRUE(fails_with(Kind::bad_input, "other files are optimizer.pt", [] { chosen_among({"optimizer.pt"}); }));
  EXPECT_TRUE(fails_with(Kind::bad_input, "not their index", [] { chosen_among({"m-00001-of-00002.safetensors"}); }));
}

TEST(ModelFiles, OnlyTheSameWeightsOfAnotherSaveAreStale) {
  const Names used{"model.safetensors.index.json", "model-00001-of-00003.safetensors"};
  const Names stale{"model-00001-of-00002.safetensors", "model.safetensors"};
  const Names others{"pytorch_model-00001-of-00002.bin", "model.fp16-00001-of-00002.safetensors"};
  const TemporaryFolder folder;
  for (const Names& names : {used, stale, others}) {
    for (const std::string& name : names) folder.write(name, "");
  }
  EXPECT_EQ(stale_files(*find_source(folder.path()).folder, used), stale);
}

}  // namespace
}  // namespace slipway
