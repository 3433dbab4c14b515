#include "kernels/targets.h"

#include <hwy/targets.h>

#include "base/error.h"

namespace slipway::kernels {
namespace {

const std::vector<std::int64_t>& runnable() {
  // Asked once, because use_target() changes the answer.
  static const std::vector<std::int64_t> targets = hwy::SupportedAndGeneratedTargets();
  return targets;
}

}  // namespace

std::vector<std::string> runnable_targets() {
  std::vector<std::string> names;
  for (const std::int64_t target : runnable()) names.emplace_back(hwy::TargetName(target));
  return names;
}

void use_target(std::string_view name) {
  for (const std::int64_t target : runnable()) {
    if (name == hwy::TargetName(target)) {
      hwy::SetSupportedTargetsForTest(target);
      return;
    }
  }
  throw Error{Kind::bad_input, "this CPU runs the SIMD targets {}, not '{}'", format_list(runnable_targets()), name};
}

}  // namespace slipway::kernels
