#include "base/byte_source.h"

#include "support/errors.h"
#include "support/temporary_folder.h"

namespace slipway {
namespace {

TEST(ByteSource, NamesAPathThatIsNotAFile) {
  const TemporaryFolder folder;
  EXPECT_TRUE(fails_with(Kind::not_found, "absent: cannot open", [&] { open_file(folder.path() / "absent"); }));
  EXPECT_TRUE(fails_with(Kind::bad_input, "is a folder", [&] { open_file(folder.path()); }));
}

TEST(ByteSource, ReportsAFileThatShrinks) {
  const TemporaryFolder folder;
  const auto path = folder.write("weights", "0123456789");
  const SharedBytes source = open_file(path);
  EXPECT_EQ(read_all(*source), "0123456789");
  EXPECT_TRUE(fails_with(Kind::bad_input, "over the limit", [&] { read_all(*source, 9); }));
  std::filesystem::resize_file(path, 4);
  EXPECT_TRUE(fails_with(Kind::bad_input, "truncated", [&] { read_all(*source); }));
}

}  // namespace
}  // namespace slipway
