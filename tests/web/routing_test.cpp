#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include <atomic>
#include <future>
#include <thread>
#include <utility>
#include <vector>

#include "base/task_scope.h"
#include "release/router.h"
#include "web/http_server.h"

namespace slipway {
namespace {

/// A replica whose replies the test decides.
class ScriptedReplica {
 public:
  explicit ScriptedReplica(std::function<HttpResponse()> script, int health = 200)
      : health_{health}, script_{std::move(script)} {
    std::promise<void> ready;
    const std::future<void> started = ready.get_future();
    thread_ = std::jthread{[this, promised = std::move(ready)](const std::stop_token& stop) mutable {
      const TaskScope scope{stop, [](std::string_view /*line*/) {}};
      const auto answer = [this](const HttpRequest& request) {
        if (request.method == "GET") return HttpResponse{.status = health_, .body = "{}"};
        ++asked_;
        return script_();
      };
      HttpServer{listener_}.run(answer, [&] { promised.set_value(); }, std::chrono::seconds{0});
    }};
    started.wait();
  }

  const std::string& url() const { return listener_.url(); }
  int asked() const { return asked_; }

 private:
  int health_;
  std::function<HttpResponse()> script_;
  Listener listener_{"127.0.0.1", 0};
  std::atomic<int> asked_{0};
  std::jthread thread_;
};

HttpResponse scripted_answer() { return {.body = R"({"text":"hello"})"}; }
HttpResponse scripted_refusal() { return error_response(429, "full"); }
HttpResponse scripted_crash() {
  return {.stream = [](const HttpResponse::Send& /*send*/) { throw ClientLeft{}; }};
}

Router::Endpoints fixed_endpoints(const std::vector<std::string>& urls) {
  return [urls] { return urls; };
}

RoutedReply send_through(Router& router, const std::optional<std::string>& model) {
  return router.forward(model, "/v1/completions", {{"prompt", "Once"}}, [] {});
}

TEST(Routing, AFullReplicaIsPassedOverUnlessAllAre) {
  const ScriptedReplica full{scripted_refusal};
  const ScriptedReplica idle{scripted_answer};
  Router router{"key"};
  router.add("mixed-v1", fixed_endpoints({full.url(), idle.url()}));
  router.add("full-v1", fixed_endpoints({full.url()}));
  EXPECT_EQ(send_through(router, "mixed-v1").status, 200);
  EXPECT_EQ(full.asked(), 1);
  EXPECT_EQ(send_through(router, "full-v1").status, 429);
  EXPECT_EQ(router.live_requests(), 0U);
}

TEST(Routing, ALostRequestIsSentAgainButNotForEver) {
  const ScriptedReplica crashing{scripted_crash};
  const ScriptedReplica sound{scripted_answer};
  Router router{"key"};
  router.add("mixed-v1", fixed_endpoints({crashing.url(), sound.url()}));
  router.add("doomed-v1", fixed_endpoints({crashing.url()}));
  EXPECT_EQ(send_through(router, "mixed-v1").body, scripted_answer().body);
  EXPECT_EQ(router.retries(), 1U);
  EXPECT_THROW(send_through(router, "doomed-v1"), NoReplica);
  EXPECT_EQ(crashing.asked(), 1 + 3);
}

TEST(Routing, AListedReplicaThatIsUnhealthyIsNotAsked) {
  const ScriptedReplica starting{scripted_answer, 503};
  const ScriptedReplica sound{scripted_answer};
  Router router{"key"};
  router.add("mixed-v1", fixed_endpoints({starting.url(), sound.url()}));
  for (int i = 0; i < 4; ++i) EXPECT_EQ(send_through(router, "mixed-v1").status, 200);
  EXPECT_EQ(starting.asked(), 0);
}

TEST(Routing, WhatAStrangerAnIngressOrAStoppingReplicaSaysIsNotPassedOn) {
  const ScriptedReplica sound{scripted_answer};
  for (const int status : {401, 502, 503}) {
    const ScriptedReplica other{[status] { return error_response(status, "no"); }};
    Router router{"key"};
    router.add("mixed-v1", fixed_endpoints({other.url(), sound.url()}));
    EXPECT_EQ(send_through(router, "mixed-v1").status, 200);
    EXPECT_EQ(other.asked(), 1);
  }
}

TEST(Routing, AConversationStaysWithItsReplicaUpToTheLoadBound) {
  const auto stream = [] { return HttpResponse{.content_type = "text/event-stream", .body = "data: {}\n\n"}; };
  const ScriptedReplica one{stream};
  const ScriptedReplica two{stream};
  Router router{"key"};
  router.add("pair-v1", fixed_endpoints({one.url(), two.url()}));
  // A stream counts as load for as long as it is kept.
  std::vector<RoutedReply> open(3);
  for (RoutedReply& reply : open) {
    reply = router.forward("pair-v1", "/v1/completions", {{"prompt", std::string(100, 'a')}}, [] {});
  }
  EXPECT_EQ(open[1].replica, open[0].replica);
  EXPECT_NE(open[2].replica, open[0].replica);
}

TEST(Routing, WithNoReplicaARequestWaitsOnlySoLong) {
  Router router{"key", 0.05};
  router.add("empty-v1", fixed_endpoints({}));
  EXPECT_THROW(send_through(router, "empty-v1"), NoReplica);
}

TEST(Routing, ClientsCannotReachAReleaseThatIsStillBeingChecked) {
  const ScriptedReplica replica{scripted_answer};
  Router router{"key"};
  router.add("new-v1", fixed_endpoints({replica.url()}), Router::Audience::platform);
  router.point("new", "new-v1");
  EXPECT_THROW(send_through(router, "new-v1"), Error);
  EXPECT_THROW(send_through(router, "new"), Error);
  EXPECT_THROW(send_through(router, std::nullopt), Error);
  EXPECT_EQ(replica.asked(), 0);
  EXPECT_EQ(router.ask("new-v1", "/v1/completions", Json::object())["text"], "hello");
  router.add("new-v1", fixed_endpoints({replica.url()}));
  EXPECT_EQ(send_through(router, std::nullopt).model, "new");
}

TEST(Routing, RemovingAReleaseWaitsForItsRequests) {
  std::atomic<bool> may_answer{false};
  const ScriptedReplica slow{[&] {
    may_answer.wait(false);
    return scripted_answer();
  }};
  Router router{"key"};
  router.add("old-v1", fixed_endpoints({slow.url()}));
  auto reply = std::async(std::launch::async, [&] { return send_through(router, "old-v1").status; });
  while (slow.asked() == 0) std::this_thread::yield();
  const auto removed = std::async(std::launch::async, [&] { router.remove("old-v1"); });
  while (!router.releases().empty()) std::this_thread::yield();
  EXPECT_EQ(removed.wait_for(std::chrono::milliseconds{50}), std::future_status::timeout);
  EXPECT_EQ(router.live_requests(), 1U);
  may_answer = true;
  may_answer.notify_all();
  EXPECT_EQ(reply.get(), 200);
}

}  // namespace
}  // namespace slipway
