#include "store/retries.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <ctime>

#include "base/progress.h"
#include "base/wait.h"

namespace slipway {
namespace {

constexpr double max_wait_s = 300;  // The length of the Hub's rate-limit window.
constexpr int transient_statuses[] = {408, 429, 500, 502, 503, 504};

std::optional<std::time_t> read_http_date(const std::string& text) {
  std::tm fields{};
  if (::strptime(text.c_str(), "%a, %d %b %Y %H:%M:%S GMT", &fields) == nullptr) return std::nullopt;
  return ::timegm(&fields);
}

std::optional<double> requested_wait_s(const ClientResponse& response) {
  if (const auto seconds = response.number("retry-after")) return static_cast<double>(*seconds);
  if (const auto until = read_http_date(response.header("retry-after"))) {
    // By the server's own clock, if it tells the time.
    return std::max(0.0, std::difftime(*until, read_http_date(response.header("date")).value_or(std::time(nullptr))));
  }
  const std::string limit = response.header("ratelimit");  // "api";r=0;t=55
  const std::size_t reset = limit.find(";t=");
  if (response.status != 429 || reset == std::string::npos) return std::nullopt;
  return static_cast<double>(std::strtoull(limit.c_str() + reset + 3, nullptr, 10));
}

}  // namespace

bool is_transient(const ClientResult& result) {
  return result ? std::ranges::contains(transient_statuses, result->status) : result.error().transient;
}

bool Retries::wait_after(const ClientResult& result) {
  if (!is_transient(result) || ++failures_ >= attempts_) return false;
  const double wait_s = (result ? requested_wait_s(*result) : std::nullopt).value_or(std::ldexp(0.125, failures_));
  if (wait_s > max_wait_s) return false;
  log_info("  {}; trying again in {} s", result ? fmt::format("HTTP {}", result->status) : result.error().reason,
           wait_s);
  sleep_unless_interrupted(wait_s);
  return true;
}

}  // namespace slipway
