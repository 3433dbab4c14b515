#include "formats/zero/reader.h"

#include <gtest/gtest.h>

#include <random>

#include "base/error.h"
#include "base/folder.h"
#include "formats/torch/view.h"
#include "support/watched_source.h"

namespace slipway {
namespace {

/// Tests run in the repository or in a folder below it.
std::filesystem::path real_save(std::string_view name) {
  std::filesystem::path root = std::filesystem::current_path();
  while (root.has_relative_path() && !is_folder(root / "tests/e2e")) root = root.parent_path();
  return root / "tests/e2e/data/zero" / name / "global_step3";
}

void read_everything(const Checkpoint& checkpoint) {
  for (const NamedTensor& named : checkpoint.tensors) {
    std::vector<std::byte> bytes(named.tensor.bytes());
    named.tensor.read(named.tensor.whole(), bytes);
  }
}

class RealZeroSave : public testing::TestWithParam<const char*> {
 protected:
  Checkpoint read() {
    return read_zero("test", names, [&](const std::string& name) {
      return files.try_emplace(name, std::make_shared<WatchedSource>(open_file(folder / name))).first->second;
    });
  }

  std::filesystem::path folder = real_save(GetParam());
  std::vector<std::string> names = list_folder(folder);
  std::map<std::string, std::shared_ptr<WatchedSource>> files;
};

INSTANTIATE_TEST_SUITE_P(Stages, RealZeroSave, testing::Values("zero2-w3-frozen", "zero3-w2-frozen"));

TEST_P(RealZeroSave, NoByteOfAMomentIsRead) {
  read_everything(read());
  std::size_t moments = 0;
  for (const auto& [name, file] : files) {
    const TorchArchive archive{open_file(folder / name)};
    for (const PickleValue& value : archive.pickle().values) {
      for (const PickleValue* moment : {&value["exp_avg"], &value["exp_avg_sq"]}) {
        if (!is_pickled_tensor(*moment)) continue;
        ++moments;
        const FileRange range = archive.storage(*moment->arguments->items[0]).range;
        for (const auto& [offset, size] : file->reads()) {
          EXPECT_TRUE(offset + size <= range.offset || offset >= range.offset + range.size) << name << " at " << offset;
        }
      }
    }
  }
  EXPECT_EQ(moments, 4 * survey_zero(folder).ranks);
}

TEST_P(RealZeroSave, PartOfAMatrixEqualsThatPartOfTheWhole) {
  for (const auto& [name, tensor, same_as] : read().tensors) {
    if (tensor.rows() == 1) continue;
    const std::vector<float> whole = tensor.to_f32();
    const Rect rect{1, tensor.rows() - 1, 3, 20};
    std::vector<float> part(rect.values());
    tensor.read_f32(rect, part);
    for (std::size_t i = 0; i < part.size(); ++i) {
      ASSERT_EQ(part[i], whole[(1 + i / 20) * tensor.columns() + 3 + i % 20]) << name;
    }
  }
}

TEST_P(RealZeroSave, AChangedByteIsReadOrRefusedAsBadInput) {
  std::mt19937 random{1};  // NOLINT(bugprone-random-generator-seed): a failure must repeat
  std::size_t refused = 0;
  for (int trial = 0; trial < 600; ++trial) {
    const std::string& victim = names[trial % names.size()];
    std::string content = read_all(*open_file(folder / victim));
    constexpr std::size_t checksum_offset = 16;
    const std::size_t directory = content.find("PK\1\2");
    content.replace(directory + checksum_offset, 4, 4, '\0');
    const std::size_t pickle_end = content.find("PK\3\4", 1);
    const bool in_pickle = random() % 4 != 0;
    content[in_pickle ? random() % pickle_end : directory + random() % (content.size() - directory)] =
        static_cast<char>(random());
    try {
      read_everything(read_zero("test", names, [&](const std::string& name) {
        return name == victim ? bytes_in_memory(name, content) : open_file(folder / name);
      }));
    } catch (const Error& error) {
      EXPECT_EQ(error.kind(), Kind::bad_input) << error.what();
      ++refused;
    }
  }
  EXPECT_GT(refused, 100);
}

TEST(ZeroSurvey, CountsTheMastersAsWeights) {
  const std::filesystem::path folder = real_save("zero2-w2");
  const ZeroSurvey survey = survey_zero(folder);
  constexpr std::uint64_t master_bytes = 4 * 65'612;
  EXPECT_EQ(survey.problem, "");
  EXPECT_EQ(survey.stage, 2);
  EXPECT_EQ(survey.weight_bytes, file_size(folder / "mp_rank_00_model_states.pt") + master_bytes);
  EXPECT_EQ(survey.optimizer_bytes,
            2 * file_size(folder / "bf16_zero_pp_rank_0_mp_rank_00_optim_states.pt") - master_bytes);
}

}  // namespace
}  // namespace slipway
