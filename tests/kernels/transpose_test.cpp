#include "kernels/transpose.h"

#include <cstdint>
#include <numeric>
#include <vector>

#include "support/every_target.h"

namespace slipway::kernels {
namespace {

using Transposing = OnEveryTarget;
SLIPWAY_ON_EVERY_TARGET(Transposing);

template <typename Value>
void expect_transposed(std::size_t rows, std::size_t columns) {
  const std::size_t stride = rows + 3;
  std::vector<Value> in(rows * columns);
  std::ranges::iota(in, Value{1});
  std::vector<Value> expected(columns * stride);
  for (std::size_t i = 0; i < in.size(); ++i) expected[i % columns * stride + i / columns] = in[i];

  std::vector<Value> out(expected.size());
  transpose(std::as_bytes(std::span{in}), columns, sizeof(Value), reinterpret_cast<std::byte*>(out.data()), stride);
  EXPECT_EQ(out, expected) << rows << " x " << columns;
}

TEST_P(Transposing, MovesEveryValueAndTouchesNothingElse) {
  for (const std::size_t rows : {1, 7, 8, 64, 139}) {
    for (const std::size_t columns : {1, 3, 16, 45}) {
      expect_transposed<std::uint16_t>(rows, columns);
      expect_transposed<std::uint32_t>(rows, columns);
    }
  }
}

}  // namespace
}  // namespace slipway::kernels
