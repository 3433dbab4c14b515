#include "base/format.h"

#include "support/errors.h"

namespace slipway {
namespace {

TEST(Format, PrintsSizesCountsAndLists) {
  EXPECT_EQ(format_bytes(999), "999 B");
  EXPECT_EQ(format_bytes(999'990), "1.0 MB");
  EXPECT_EQ(format_count(134'515'008), "134,515,008");
  EXPECT_EQ(format_counted(1, "loss", "losses") + ", " + format_counted(1204, "win"), "1 loss, 1,204 wins");
  EXPECT_EQ(format_list(std::vector<std::string>{"a", "b", "c"}, 2), "a, b and 1 more");
}

TEST(Format, ReadsSizesAsDecimalUnlessTold) {
  EXPECT_EQ(parse_bytes("5GB"), 5'000'000'000U);
  EXPECT_EQ(parse_bytes("1.5 KiB"), 1536U);
  EXPECT_EQ(parse_bytes("42"), 42U);
  for (const char* text : {"", "GB", "-1MB", "5 parsecs", "1e30", "nan"}) {
    EXPECT_TRUE(fails_with(Kind::bad_input, "not a size", [&] { parse_bytes(text); })) << text;
  }
}

}  // namespace
}  // namespace slipway
