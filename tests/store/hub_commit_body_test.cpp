#include "store/hub_commit_body.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <utility>

#include "support/temporary_folder.h"

namespace slipway {
namespace {

TEST(HubCommitBody, IsTheSameInPiecesOfAnySize) {
  const TemporaryFolder folder;
  HubCommitBody body{"Say \"hello\"", "", ""};
  std::string expected = R"({"key":"header","value":{"summary":"Say \"hello\"","description":""}})"
                         "\n";
  // The examples of RFC 4648.
  const std::pair<std::string, std::string> examples[] = {
      {"", ""}, {"f", "Zg=="}, {"fo", "Zm8="}, {"fooba", "Zm9vYmE="}, {"foobar", "Zm9vYmFy"}};
  for (const auto& [content, encoded] : examples) {
    const std::string name = content + ".txt";
    folder.write(name, content);
    body.add_inline_file(name, PushFile{find_source(folder.path()).folder, name});
    expected += fmt::format(R"({{"key":"file","value":{{"path":"{}","encoding":"base64","content":"{}"}}}}{})", name,
                            encoded, '\n');
  }
  ASSERT_EQ(body.size(), expected.size());
  for (const std::size_t piece : {1, 2, 3, 5, 7, 4096}) {
    std::string sent(expected.size(), '?');
    const auto bytes = std::as_writable_bytes(std::span{sent});
    for (std::size_t at = 0; at < sent.size(); at += piece) {
      body.read_at(at, bytes.subspan(at, std::min(piece, sent.size() - at)));
    }
    EXPECT_EQ(sent, expected) << piece;
  }
}

}  // namespace
}  // namespace slipway
