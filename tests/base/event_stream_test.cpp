#include "base/event_stream.h"

#include <gtest/gtest.h>

#include <vector>

namespace slipway {
namespace {

TEST(EventStream, EventsAreTheSameWhereverTheBytesAreCut) {
  constexpr std::string_view bytes =
      ": comment\n\nevent: x\r\ndata: one\r\n\r\ndata:two\ndata:  lines\n\ndata: unfinished\n";
  for (std::size_t cut = 0; cut <= bytes.size(); ++cut) {
    EventStream stream;
    std::vector<std::string> events;
    for (const std::string_view piece : {bytes.substr(0, cut), bytes.substr(cut)}) {
      stream.push(piece, [&](std::string_view data) { events.emplace_back(data); });
    }
    EXPECT_EQ(events, (std::vector<std::string>{"one", "two\n lines"})) << cut;
  }
}

}  // namespace
}  // namespace slipway
