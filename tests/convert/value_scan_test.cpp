#include "convert/value_scan.h"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "tensor/transforms.h"

namespace slipway {
namespace {

TEST(ValueScan, FindsOneValueWhereverItLies) {
  const Shape shape{3, 700'001};
  for (const std::size_t place : {std::size_t{0}, shape[1], 3 * shape[1] - 1}) {
    std::vector<Tensor> tensors;
    for (const float value : {-0.0F, 1.0F, std::numeric_limits<float>::quiet_NaN(), -HUGE_VALF}) {
      std::vector<float> values(shape[0] * shape[1]);
      values[place] = value;
      tensors.push_back(cast(tensor_from_values(values, shape), DType::bf16));
    }
    std::vector<std::tuple<bool, int, int>> found;
    for (const ValueStats& stats : scan_values(tensors, 3))
      found.emplace_back(stats.all_zero, stats.nan, stats.infinite);
    EXPECT_EQ(found, (decltype(found){{true, 0, 0}, {false, 0, 0}, {false, 1, 0}, {false, 0, 1}})) << place;
  }
}

}  // namespace
}  // namespace slipway
