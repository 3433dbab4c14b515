#include "base/user_text.h"

#include "support/errors.h"

namespace slipway {
namespace {

using namespace std::string_literals;

TEST(UserText, EachMarkedEncodingGivesTheSameText) {
  const std::string wanted = "a\xC3\xA9\xF0\x9F\x98\x80";
  EXPECT_EQ(user_text(wanted, "f"), wanted);
  EXPECT_EQ(user_text("\xEF\xBB\xBF" + wanted, "f"), wanted);
  EXPECT_EQ(user_text("\xFF\xFE\x61\0\xE9\0\x3D\xD8\0\xDE"s, "f"), wanted);
  EXPECT_EQ(user_text("\xFE\xFF\0\x61\0\xE9\xD8\x3D\xDE\0"s, "f"), wanted);
  EXPECT_EQ(user_text("\xFF\xFE\0\0\x61\0\0\0\xE9\0\0\0\0\xF6\x01\0"s, "f"), wanted);
  EXPECT_EQ(user_text("", "f"), "");
}

TEST(UserText, ACharacterAcrossTwoPiecesStaysWhole) {
  std::string text;
  while (text.size() < 600'000) text += "\xE2\x82\xAC";
  std::string joined;
  read_user_text(*bytes_in_memory("f", text), "f", [&](std::string_view piece) {
    EXPECT_EQ(piece.size() % 3, 0);
    joined += piece;
  });
  EXPECT_TRUE(joined == text);
}

TEST(UserText, OtherBytesAreRefusedWithTheirLine) {
  EXPECT_TRUE(fails_with(Kind::bad_input, "f: line 2 is not UTF-8", [] { user_text("one\ncaf\xE9 au lait\n", "f"); }));
  EXPECT_TRUE(fails_with(Kind::bad_input, "f: line 1 is not UTF-8", [] { user_text("cut \xE2\x82", "f"); }));
  EXPECT_TRUE(fails_with(Kind::bad_input, "f: line 1 is not UTF-8", [] { user_text("n\0o\0 \0m\0a\0r\0k\0"s, "f"); }));
}

}  // namespace
}  // namespace slipway
