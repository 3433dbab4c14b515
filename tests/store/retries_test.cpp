#include "store/retries.h"

#include <gtest/gtest.h>

namespace slipway {
namespace {

TEST(Retries, ADateIsReadByTheServersClock) {
  const auto waits_until = [](const std::string& time) {
    const ClientHeaders headers{{"date", "Sun, 06 Nov 1994 08:00:00 GMT"},
                                {"retry-after", "Sun, 06 Nov 1994 " + time + " GMT"}};
    return Retries{}.wait_after(ClientResponse{.status = 503, .headers = headers});
  };
  EXPECT_TRUE(waits_until("08:00:00"));
  EXPECT_FALSE(waits_until("09:00:00"));
}

TEST(Retries, OnlyATransientFaultIsTriedAgain) {
  const auto attempts_at = [](int status) {
    int attempts = 0;
    const ClientResult last = Retries{3}.run([&] {
      ++attempts;
      return ClientResponse{.status = status, .headers = {{"retry-after", "0"}}};
    });
    EXPECT_EQ(last->status, status);
    return attempts;
  };
  EXPECT_EQ(attempts_at(429), 3);
  EXPECT_EQ(attempts_at(403), 1);
  EXPECT_EQ(attempts_at(200), 1);
}

}  // namespace
}  // namespace slipway
