#include "tensor/finite.h"

#include <gtest/gtest.h>

#include <cmath>
#include <map>

#include "support/errors.h"
#include "tensor/transforms.h"

namespace slipway {
namespace {

TEST(RequireFinite, FindsInfinityAtAnyPlaceAndPassesTheLargestNumbers) {
  const std::map<DType, float> limits{{DType::f32, 0x1.FFFFFEp127F}, {DType::bf16, 0x1.FEp127F}, {DType::f16, 65504}};
  for (const auto& [dtype, largest] : limits) {
    std::vector<float> values(301, -largest);
    const auto read = [&values, type = dtype] {
      const Tensor stored = cast(tensor_from_values(values, Shape{301}), type);
      return require_finite(stored).to_f32();
    };
    EXPECT_EQ(read(), values);
    for (float& value : values) {
      value = -INFINITY;
      ASSERT_TRUE(fails_with(Kind::bad_input, "holds the value inf", read)) << format_as(dtype);
      value = largest;
    }
  }
}

}  // namespace
}  // namespace slipway
