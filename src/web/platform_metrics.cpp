#include "web/platform_metrics.h"

#include <prometheus/counter.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include <algorithm>
#include <future>
#include <map>
#include <ranges>
#include <utility>
#include <vector>

#include "release/routed_replica.h"

namespace slipway {
namespace {

/// Joins several servers' metrics. The format wants each family's samples together, under one heading.
class JoinedMetrics {
 public:
  void add(std::string_view text, std::string_view labels) {
    std::string* family = nullptr;
    bool is_new = false;
    for (const auto range : text | std::views::split('\n')) {
      const std::string_view line{range};
      if (line.starts_with("# HELP ") || line.starts_with("# TYPE ")) {
        const std::string_view rest = line.substr(7);
        const auto [entry, added] = families_.try_emplace(std::string{rest.substr(0, rest.find(' '))});
        if (family != &entry->second) is_new = added;
        family = &entry->second;
        if (is_new) *family += fmt::format("{}\n", line);
      } else if (const std::size_t end = line.find_first_of("{ "); family != nullptr && end != std::string::npos) {
        *family += line[end] == '{' ? fmt::format("{}{{{},{}\n", line.substr(0, end), labels, line.substr(end + 1))
                                    : fmt::format("{}{{{}}}{}\n", line.substr(0, end), labels, line.substr(end));
      }
    }
  }

  std::string text() const {
    std::string joined;
    for (const auto& [name, lines] : families_) joined += lines;
    return joined;
  }

 private:
  std::map<std::string, std::string> families_;
};

std::string scrape_replicas(const std::vector<RoutedRelease>& releases) {
  std::vector<std::pair<std::string, std::future<std::optional<std::string>>>> scrapes;
  for (const RoutedRelease& release : releases) {
    for (const RoutedRelease::Replica& replica : release.replicas) {
      if (!replica.server->is_healthy()) continue;
      // An id has nothing in it that a label would need to escape.
      scrapes.emplace_back(fmt::format(R"(release="{}",replica="{}")", release.id, replica.number),
                           std::async(std::launch::async, [&replica] { return replica.server->get("/metrics"); }));
    }
  }
  JoinedMetrics joined;
  for (auto& [labels, scrape] : scrapes) joined.add(scrape.get().value_or(""), labels);
  return joined.text();
}

std::vector<prometheus::MetricFamily> routing_families(const std::vector<RoutedRelease>& releases,
                                                       const Router& router) {
  prometheus::MetricFamily replicas{"slipway_platform_replicas", "Replicas of each release, by their last probe",
                                    prometheus::MetricType::Gauge};
  for (const RoutedRelease& release : releases) {
    for (const bool healthy : {true, false}) {
      prometheus::ClientMetric& metric = replicas.metric.emplace_back();
      metric.label = {{"release", release.id}, {"state", healthy ? "healthy" : "unhealthy"}};
      metric.gauge.value = static_cast<double>(
          std::ranges::count(release.replicas, healthy, [](const auto& each) { return each.server->is_healthy(); }));
    }
  }
  prometheus::MetricFamily resent{"slipway_platform_retries_total", "Requests sent again after a replica was lost",
                                  prometheus::MetricType::Counter};
  resent.metric.emplace_back().counter.value = static_cast<double>(router.retries());
  prometheus::MetricFamily running{"slipway_platform_requests_running",
                                   "Clients' requests to releases that are under way", prometheus::MetricType::Gauge};
  running.metric.emplace_back().gauge.value = static_cast<double>(router.live_requests());
  return {replicas, resent, running};
}

}  // namespace

struct PlatformMetrics::Families {
  prometheus::Registry registry;
  prometheus::Family<prometheus::Counter>& requests = prometheus::BuildCounter()
                                                          .Name("slipway_platform_requests_total")
                                                          .Help("Requests to the platform that have ended")
                                                          .Register(registry);
  prometheus::Family<prometheus::Histogram>& duration = prometheus::BuildHistogram()
                                                            .Name("slipway_platform_request_duration_seconds")
                                                            .Help("Time from a request's arrival to its end")
                                                            .Register(registry);
  prometheus::Histogram::BucketBoundaries bounds_s{0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 120};
};

PlatformMetrics::PlatformMetrics(const Router& router) : router_{router}, families_{std::make_unique<Families>()} {}

PlatformMetrics::~PlatformMetrics() = default;

void PlatformMetrics::count(const std::string& route, int status, double seconds) {
  families_->requests.Add({{"route", route}, {"status", std::to_string(status)}}).Increment();
  families_->duration.Add({{"route", route}}, families_->bounds_s).Observe(seconds);
}

std::string PlatformMetrics::text() const {
  const std::vector<RoutedRelease> releases = router_.releases();
  const prometheus::TextSerializer serializer;
  return serializer.Serialize(families_->registry.Collect()) +
         serializer.Serialize(routing_families(releases, router_)) + scrape_replicas(releases);
}

}  // namespace slipway
