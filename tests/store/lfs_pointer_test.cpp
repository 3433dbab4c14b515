#include "store/lfs_pointer.h"

#include "support/errors.h"

namespace slipway {
namespace {

const std::string version = "version https://git-lfs.github.com/spec/v1";
const std::string hash(64, 'a');

std::optional<LfsPointer> pointer_in(std::string text) {
  return read_lfs_pointer(*bytes_in_memory("model.bin", std::move(text)));
}

TEST(LfsPointer, IsReadWithAnyLineEnding) {
  for (const char* ending : {"\n", "\r\n"}) {
    const auto pointer = pointer_in(fmt::format("{1}{0}oid sha256:{2}{0}size 10050000000{0}", ending, version, hash));
    EXPECT_EQ(pointer->sha256, hash);
    EXPECT_EQ(pointer->size, 10'050'000'000);
  }
}

TEST(LfsPointer, OtherFilesAreNone) {
  EXPECT_FALSE(pointer_in(""));
  EXPECT_FALSE(pointer_in("version 2\n"));
}

TEST(LfsPointer, ADamagedOneIsRefused) {
  for (const std::string& rest : {hash, hash + "\nsize -1", hash + "\nsize 1x", hash.substr(1) + "\nsize 1"}) {
    EXPECT_TRUE(fails_with(Kind::bad_input, "model.bin: is a Git LFS pointer without",
                           [&] { pointer_in(fmt::format("{}\noid sha256:{}", version, rest)); }));
  }
}

}  // namespace
}  // namespace slipway
