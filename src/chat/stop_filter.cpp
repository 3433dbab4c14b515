#include "chat/stop_filter.h"

#include <algorithm>
#include <functional>
#include <utility>

namespace slipway {

StopFilter::StopFilter(std::vector<std::string> stops) : stops_{std::move(stops)} {
  std::ranges::sort(stops_, std::greater{}, &std::string::size);
}

std::string StopFilter::push(std::string_view text) {
  if (stopped_) return {};
  for (const char byte : text) {
    held_ += byte;
    const auto found = std::ranges::find_if(stops_, [&](const std::string& stop) { return held_.ends_with(stop); });
    if (found != stops_.end()) {
      stopped_ = true;
      held_.resize(held_.size() - found->size());
      return finish();
    }
  }
  std::string_view tail = held_;
  const auto begins_with_tail = [&](const std::string& stop) { return stop.starts_with(tail); };
  while (!tail.empty() && std::ranges::none_of(stops_, begins_with_tail)) tail.remove_prefix(1);
  std::string passed = held_.substr(0, held_.size() - tail.size());
  held_.erase(0, passed.size());
  return passed;
}

std::string StopFilter::finish() { return std::exchange(held_, {}); }

bool StopFilter::is_stop(std::string_view text) const { return std::ranges::contains(stops_, text); }

}  // namespace slipway
