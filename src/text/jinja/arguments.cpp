#include "text/jinja/arguments.h"

#include <algorithm>

namespace slipway::jinja {

Value Arguments::only(std::string_view name) const { return bind({{name}})[0]; }

void Arguments::bind_into(std::span<const Parameter> parameters, std::span<Value> values) const {
  if (positional.size() > parameters.size()) {
    fail("{} arguments are given where at most {} are supported", positional.size(), parameters.size());
  }
  std::ranges::copy(positional, values.begin());
  const auto open = parameters.subspan(positional.size());
  spend((1 + named.size()) * open.size());
  for (const auto& [name, value] : named) {
    if (std::ranges::find(open, name.bytes(), &Parameter::name) == open.end()) {
      fail("the argument '{}' is not supported here, or is given twice", name.bytes());
    }
  }
  for (std::size_t i = positional.size(); i < parameters.size(); ++i) {
    const Parameter& parameter = parameters[i];
    const auto given = std::ranges::find(named, parameter.name, [](const auto& entry) { return entry.first.bytes(); });
    if (given == named.end() && !parameter.fallback) fail("the argument '{}' is missing", parameter.name);
    values[i] = given == named.end() ? *parameter.fallback : given->second;
  }
}

Arguments Arguments::after(std::size_t count) const {
  return {List(positional.begin() + std::min(count, positional.size()), positional.end()), named};
}

}  // namespace slipway::jinja
