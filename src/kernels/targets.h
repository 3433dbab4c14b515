#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace slipway::kernels {

/// Highway's names of the targets that are compiled in and that this CPU can run, best first.
std::vector<std::string> runnable_targets();

/// Makes all kernels use one of runnable_targets(), for tests and benchmarks. No kernel may be running, and operands
/// made before are void. Throws bad_input for another name.
void use_target(std::string_view name);

}  // namespace slipway::kernels
