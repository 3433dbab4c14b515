#include "text/jinja/budget.h"

#include <algorithm>

namespace slipway::jinja {
namespace {

constexpr std::size_t bytes_per_step = 128;

struct Usage {
  bool limited = false;
  std::size_t steps = 0;
  std::size_t bytes = 0;
};

thread_local Usage usage;

}  // namespace

Budget::Budget() : outermost_{!usage.limited} {
  if (outermost_) usage = {.limited = true};
}

Budget::~Budget() {
  if (outermost_) usage = {};
}

void spend(std::size_t steps) {
  if (!usage.limited) return;
  if (steps > max_steps - usage.steps) fail("the template takes more than {} steps", format_count(max_steps));
  usage.steps += steps;
}

void spend_on_bytes(std::size_t bytes) { spend(1 + bytes / bytes_per_step); }

void take_memory(std::size_t bytes) {
  if (!usage.limited) return;
  if (bytes > max_memory_bytes - usage.bytes) fail("the template needs more than {} MiB", max_memory_bytes >> 20);
  spend_on_bytes(bytes);
  usage.bytes += bytes;
}

void return_memory(std::size_t bytes) noexcept { usage.bytes -= std::min(bytes, usage.bytes); }

Nesting::Nesting(std::size_t& depth, std::size_t limit) : depth_{depth} {
  if (depth_ >= limit) fail("the template nests or recurses deeper than {} levels", limit);
  ++depth_;
}

void fail_with(fmt::string_view message, fmt::format_args arguments) {
  throw Error{Kind::bad_input, "{}", fmt::vformat(message, arguments)};
}

}  // namespace slipway::jinja
