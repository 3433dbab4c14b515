#pragma once

#include <gtest/gtest.h>

#include "kernels/targets.h"

namespace slipway {

/// A fixture whose tests run once on each SIMD target that this CPU has.
class OnEveryTarget : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override { kernels::use_target(GetParam()); }
  void TearDown() override { kernels::use_target(kernels::runnable_targets().front()); }
};

#define SLIPWAY_ON_EVERY_TARGET(Suite)                                                     \
  INSTANTIATE_TEST_SUITE_P(Targets, Suite, testing::ValuesIn(kernels::runnable_targets()), \
                           [](const auto& target) { return target.param; })

}  // namespace slipway
