#include "convert/lora_tensor.h"

#include <gtest/gtest.h>

#include <cmath>

#include "base/thread_pool.h"
#include "support/random_values.h"

namespace slipway {
namespace {

// At this rank both dimensions span several panels.
constexpr std::size_t rank = 300;
constexpr std::size_t outputs = 200;
constexpr std::size_t inputs = 410;

Tensor random_tensor(std::size_t rows, std::size_t columns, unsigned seed) {
  return tensor_from_values(random_values(rows * columns, seed), {rows, columns});
}

struct Case {
  bool transposed;
  bool dora;
};

class LoraTensor : public testing::TestWithParam<Case> {
 protected:
  LoraTensor() {
    if (GetParam().dora) update.magnitude = tensor_from_values(random_values(outputs, 4), {outputs});
  }

  Tensor merged() const { return with_low_rank(base, update, transposed, make_factor_cache()); }

  bool transposed = GetParam().transposed;
  Tensor base = transposed ? random_tensor(inputs, outputs, 1) : random_tensor(outputs, inputs, 1);
  LowRankUpdate update{random_tensor(rank, inputs, 2), random_tensor(outputs, rank, 3), 0.25F};
};

INSTANTIATE_TEST_SUITE_P(Layouts, LoraTensor,
                         testing::Values(Case{false, false}, Case{true, false}, Case{false, true}, Case{true, true}));

TEST_P(LoraTensor, AgreesWithTheFormulaInDoubles) {
  const std::vector<float> found = merged().to_f32();
  const std::vector<float> weights = base.to_f32();
  const std::vector<float> down = update.down.to_f32();
  const std::vector<float> up = update.up.to_f32();
  for (const std::size_t output : {0, 191, 192, 199}) {
    const auto index = [&](std::size_t input) {
      return transposed ? input * outputs + output : output * inputs + input;
    };
    std::vector<double> expected(inputs);
    double squares = 0;
    for (std::size_t i = 0; i < inputs; ++i) {
      expected[i] = weights[index(i)];
      for (std::size_t k = 0; k < rank; ++k) expected[i] += 0.25 * up[output * rank + k] * down[k * inputs + i];
      squares += expected[i] * expected[i];
    }
    const double gain = update.magnitude ? update.magnitude->to_f32()[output] / std::sqrt(squares) : 1;
    for (std::size_t i = 0; i < inputs; ++i) ASSERT_NEAR(found[index(i)] / gain, expected[i], 1e-4) << output;
  }
}

TEST_P(LoraTensor, GivesTheSameBitsForAnyRectangleFromAnyThread) {
  const std::vector<float> whole = merged().to_f32();
  const Tensor fresh = merged();
  const Rect rects[] = {fresh.row_range(3, 7), {0, 200, 191, 2}, {190, 10, 5, 195}, {199, 1, 199, 1}};
  ThreadPool{4}.for_each(std::size(rects), [&](std::size_t index) {
    const Rect& rect = rects[index];
    std::vector<float> part(rect.values());
    fresh.read_f32(rect, part);
    for (std::size_t i = 0; i < part.size(); ++i) {
      ASSERT_EQ(part[i], whole[(rect.row + i / rect.columns) * fresh.columns() + rect.column + i % rect.columns]);
    }
  });
}

TEST(TrainedRows, ReplaceOnlyTheirPartOfARectangle) {
  const Tensor base = tensor_from_values(std::vector<float>{0, 1, 2, 3, 4, 5, 6, 7}, {4, 2});
  const Tensor tensor = with_rows(base, {tensor_from_values(std::vector<float>{10, 11, 12, 13}, {2, 2}), {3, 1}});
  std::vector<float> column(2);
  tensor.read_f32({1, 2, 1, 1}, column);
  EXPECT_EQ(column, (std::vector<float>{13, 5}));
  EXPECT_EQ(tensor.to_f32(), (std::vector<float>{0, 1, 12, 13, 4, 5, 10, 11}));
}

}  // namespace
}  // namespace slipway
