#include "formats/torch/census.h"

#include <algorithm>

#include "base/quoting.h"
#include "formats/torch/view.h"

namespace slipway {
namespace {

constexpr std::size_t max_path_steps = 32;
constexpr std::size_t max_path_bytes = 200;

bool can_hold_tensors(const PickleValue* value) {
  return value != nullptr && (value->callable != nullptr || !value->items.empty());
}

}  // namespace

TensorCensus::TensorCensus(const PickleValue& root) : visits_{{&root, 0, 0}} {
  using Link = std::pair<const PickleValue*, const PickleValue*>;  // A value, and one that holds it.
  std::vector<Link> links;
  std::vector<const PickleValue*> pending;
  std::unordered_set<const PickleValue*> seen{&root};
  for (std::uint32_t visit = 0; visit < visits_.size(); ++visit) {
    const PickleValue& value = *visits_[visit].value;
    if (is_pickled_tensor(value)) {
      pending.push_back(&value);
      continue;
    }
    std::uint32_t item = 0;
    const auto follow = [&](const PickleValue* child) {
      if (can_hold_tensors(child)) {
        links.emplace_back(child, &value);
        if (seen.insert(child).second) visits_.push_back({child, visit, item});
      }
      ++item;
    };
    std::ranges::for_each(value.items, follow);
    follow(value.state);
    follow(value.arguments);
  }

  std::ranges::sort(links);
  while (!pending.empty()) {
    const PickleValue* value = pending.back();
    pending.pop_back();
    if (!holders_.insert(value).second) continue;
    for (const Link& link : std::ranges::equal_range(links, value, {}, &Link::first)) pending.push_back(link.second);
  }
}

std::string TensorCensus::path(std::size_t visit) const {
  std::string path;
  for (std::size_t steps = 0; visit != 0 && steps < max_path_steps && path.size() < max_path_bytes; ++steps) {
    const auto [value, parent, item] = visits_[visit];
    const PickleValue& holder = *visits_[parent].value;
    visit = parent;
    if (item >= holder.items.size()) continue;
    const std::string key = holder.is(PickleValue::Type::dict) ? key_name(*holder.items[item & ~1U]) : "";
    path.insert(0, (key.empty() ? std::to_string(item) : key) + (path.empty() ? "" : "."));
  }
  return one_line(visit == 0 ? path : "..." + path);
}

std::vector<std::string> TensorCensus::paths(const std::unordered_set<const PickleValue*>& excluded) const {
  std::vector<std::string> found;
  for (std::size_t visit = 0; visit < visits_.size(); ++visit) {
    const PickleValue* value = visits_[visit].value;
    if (is_pickled_tensor(*value) && !excluded.contains(value)) found.push_back(path(visit));
  }
  return found;
}

std::string key_name(const PickleValue& key) {
  if (key.is(PickleValue::Type::integer)) return std::to_string(key.number);
  return key.is(PickleValue::Type::text) ? std::string{key.text} : "";
}

}  // namespace slipway
