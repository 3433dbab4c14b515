#include "measure/tensor_comparison.h"

#include <gtest/gtest.h>

#include <atomic>
#include <cmath>
#include <limits>

#include "support/random_values.h"
#include "tensor/transforms.h"

namespace slipway {
namespace {

constexpr float infinity = std::numeric_limits<float>::infinity();
constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();

template <typename T>
Tensor vector_of(DType dtype, const std::vector<T>& values) {
  std::string bytes{reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
  return stored_tensor(bytes_in_memory("values", std::move(bytes)), 0, dtype, {values.size()});
}

Tensor floats(const std::vector<float>& values) { return vector_of(DType::f32, values); }

TensorComparison compare_values(const Tensor& reference, const Tensor& other, std::size_t threads = 1) {
  ThreadPool pool{threads};
  return compare_tensors(reference, other, pool);
}

TEST(TensorComparison, MeasuresAgainstTheReference) {
  const TensorComparison result = compare_values(floats({3, 0, -4}), floats({3, 1.5, -2}));
  EXPECT_EQ(result.differing_values, 2);
  EXPECT_EQ(result.max_abs_diff, 2);
  EXPECT_EQ(result.relative_rms_error, 0.5);
  EXPECT_EQ(compare_values(floats({0}), floats({1})).relative_rms_error, infinity);
}

TEST(TensorComparison, ComparesValuesAndNotBytes) {
  const Tensor values = floats({not_a_number, infinity, 0.0F, 1.5F});
  EXPECT_TRUE(compare_values(values, floats({-not_a_number, infinity, -0.0F, 1.5F})).equal());
  EXPECT_TRUE(compare_values(values, cast(values, DType::bf16)).equal());
  EXPECT_TRUE(compare_values(floats({-7, 1}), vector_of<std::int8_t>(DType::i8, {-7, 1})).equal());
  EXPECT_TRUE(compare_values(floats({0, 1}), vector_of<std::uint8_t>(DType::boolean, {0, 255})).equal());
  EXPECT_TRUE(compare_values(floats({}), floats({})).equal());
}

TEST(TensorComparison, ADifferenceThatIsNotFiniteIsInfinitelyLarge) {
  const TensorComparison result =
      compare_values(floats({1, infinity, not_a_number, 2}), floats({not_a_number, -infinity, 1, 3}));
  EXPECT_EQ(result.differing_values, 4);
  EXPECT_EQ(result.differing_nonfinite, 3);
  EXPECT_EQ(result.max_abs_diff, infinity);
  EXPECT_EQ(compare_values(floats({not_a_number, 2}), floats({not_a_number, 3})).relative_rms_error, 0.5);
}

TEST(TensorComparison, RoundsNoWideType) {
  constexpr std::int64_t highest = std::numeric_limits<std::int64_t>::max();
  const Tensor integers = vector_of<std::int64_t>(DType::i64, {highest, -highest, 1});
  const TensorComparison near =
      compare_values(integers, vector_of<std::int64_t>(DType::i64, {highest - 1, 3 - highest, 1}));
  EXPECT_EQ(near.differing_values, 2);
  EXPECT_EQ(near.max_abs_diff, 3);
  EXPECT_EQ(compare_values(integers, vector_of<double>(DType::f64, {0x1p63, -0x1p63, 1})).differing_values, 2);
  EXPECT_EQ(compare_values(vector_of<std::uint64_t>(DType::u64, {UINT64_MAX}), floats({0x1p64F})).max_abs_diff, 1);
  EXPECT_EQ(compare_values(vector_of<double>(DType::f64, {1 + 0x1p-52}), floats({1})).max_abs_diff, 0x1p-52);
}

TEST(TensorComparison, ComplexValuesDifferButHaveNoDistance) {
  const TensorComparison result =
      compare_values(vector_of<std::uint64_t>(DType::c64, {1, 2}), vector_of<std::uint64_t>(DType::c64, {1, 3}));
  EXPECT_EQ(result.differing_values, 1);
  EXPECT_TRUE(std::isnan(result.max_abs_diff));
}

TEST(TensorComparison, TheThreadCountChangesNoBit) {
  const Tensor exact = tensor_from_values(random_values(3000 * 352, 1), {3000, 352});
  const TensorComparison alone = compare_values(exact, cast(exact, DType::q8_0));
  const TensorComparison together = compare_values(exact, cast(exact, DType::q8_0), 5);
  EXPECT_GT(alone.relative_rms_error, 0.001);
  EXPECT_LT(alone.relative_rms_error, 0.01);
  EXPECT_EQ(together.relative_rms_error, alone.relative_rms_error);
  EXPECT_EQ(together.differing_values, alone.differing_values);
}

TEST(TensorComparison, FindsTheLastValueOfLongRowsInSmallReads) {
  constexpr std::size_t columns = 3'000'001;
  std::atomic<std::size_t> largest_read = 0;
  const auto zeros_ending_in = [&](std::byte last) {
    return Tensor{DType::u8, {2, columns}, [&, last](const Rect& rect, std::span<std::byte> out) {
                    largest_read = std::max(largest_read.load(), out.size());
                    std::ranges::fill(out, std::byte{});
                    if (rect.row + rect.rows == 2 && rect.column + rect.columns == columns) out.back() = last;
                  }};
  };
  const TensorComparison result = compare_values(zeros_ending_in(std::byte{2}), zeros_ending_in(std::byte{9}));
  EXPECT_EQ(result.differing_values, 1);
  EXPECT_EQ(result.max_abs_diff, 7);
  EXPECT_LT(largest_read, 1'000'000);
}

}  // namespace
}  // namespace slipway
