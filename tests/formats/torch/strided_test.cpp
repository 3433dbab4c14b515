#include "formats/torch/strided.h"

#include <gtest/gtest.h>

#include <numeric>
#include <random>

#include "support/watched_source.h"

namespace slipway {
namespace {

/// Each u32 is its own index.
std::shared_ptr<WatchedSource> indices(std::size_t count) {
  std::vector<std::uint32_t> values(count);
  std::ranges::iota(values, 0U);
  return std::make_shared<WatchedSource>(
      bytes_in_memory("indices", {reinterpret_cast<const char*>(values.data()), count * sizeof(std::uint32_t)}));
}

bool reads_right(const Tensor& tensor, const StridedLayout& layout, const Rect& rect) {
  std::vector<std::uint32_t> values(rect.values());
  tensor.read(rect, std::as_writable_bytes(std::span{values}));
  for (std::size_t i = 0; i < values.size(); ++i) {
    std::size_t position = (rect.row + i / rect.columns) * tensor.columns() + rect.column + i % rect.columns;
    std::size_t expected = layout.offset / sizeof(std::uint32_t);
    for (std::size_t axis = layout.sizes.size(); axis-- > 0; position /= layout.sizes[axis]) {
      expected += position % layout.sizes[axis] * layout.strides[axis];
    }
    if (values[i] != expected) return false;
  }
  return true;
}

TEST(Strided, AnyRectangleOfAnyViewHasItsOwnValues) {
  const auto source = indices(2'000'000);
  constexpr std::size_t strides[] = {0, 1, 1, 2, 7, 9, 63, 600, 5000, 50'000};
  std::mt19937 random{1};  // NOLINT(bugprone-random-generator-seed): a failure must repeat
  for (int trial = 0; trial < 2000; ++trial) {
    StridedLayout layout{DType::u32, random() % 100 * sizeof(std::uint32_t)};
    for (std::size_t axes = 1 + random() % 4; axes > 0; --axes) {
      layout.sizes.push_back(1 + random() % 9);
      layout.strides.push_back(strides[random() % std::size(strides)]);
    }
    const Tensor tensor = strided_tensor(source, layout);
    Rect rect{.row = random() % tensor.rows(), .column = random() % tensor.columns()};
    rect.rows = 1 + random() % (tensor.rows() - rect.row);
    rect.columns = 1 + random() % (tensor.columns() - rect.column);
    for (const Rect& part : {rect, tensor.row_range(rect.row, rect.rows), tensor.whole()}) {
      ASSERT_TRUE(reads_right(tensor, layout, part)) << format_shape(layout.sizes) << format_shape(layout.strides);
    }
  }
}

TEST(Strided, ARowMajorViewTakesOneRead) {
  const auto source = indices(200'000);
  const StridedLayout layout{DType::u32, 8, {300, 1, 500}, {500, 77, 1}};
  const Tensor tensor = strided_tensor(source, layout);
  EXPECT_TRUE(reads_right(tensor, layout, tensor.whole()));
  EXPECT_EQ(source->reads().size(), 1);
}

TEST(Strided, ATransposedViewIsReadOnceInLongRunsEvenRowByRow) {
  const auto source = indices(1536 * 400);
  const StridedLayout layout{DType::u32, 0, {1536, 400}, {1, 1536}};
  const Tensor tensor = strided_tensor(source, layout);
  for (std::size_t row = 0; row < tensor.rows(); row += 3) {
    ASSERT_TRUE(reads_right(tensor, layout, {row, 3, 0, 400}));
  }
  std::uint64_t bytes = 0;
  for (const auto& read : source->reads()) bytes += read.size;
  EXPECT_EQ(bytes, source->size());
  EXPECT_GE(bytes / source->reads().size(), 2048);
}

}  // namespace
}  // namespace slipway
