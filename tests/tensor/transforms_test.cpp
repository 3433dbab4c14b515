#include "tensor/transforms.h"

#include <cmath>

#include "support/errors.h"
#include "support/random_values.h"

namespace slipway {
namespace {

using Values = std::vector<float>;

Tensor counting(Shape shape) {
  Values values(checked_bytes(DType::u8, shape));
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(i);
  return tensor_from_values(values, std::move(shape));
}

Values part(const Tensor& tensor, const Rect& rect) {
  Values values(rect.values());
  tensor.read_f32(rect, values);
  return values;
}

TEST(Tensor, ReadsARectangleOfAnyRank) {
  EXPECT_EQ(part(counting({2, 2, 3}), {1, 2, 1, 2}), (Values{4, 5, 7, 8}));
  EXPECT_EQ(counting({}).to_f32(), Values{0});
  EXPECT_TRUE(counting({0, 3}).to_f32().empty());
  EXPECT_THROW(part(counting({2, 3}), {1, 2, 0, 3}), std::logic_error);
}

TEST(Tensor, RefusesImpossibleShapes) {
  EXPECT_TRUE(fails_with(Kind::bad_input, "too large", [] { checked_bytes(DType::f32, {1ULL << 32, 1ULL << 32}); }));
  EXPECT_TRUE(fails_with(Kind::bad_input, "blocks of 32", [] { checked_bytes(DType::q8_0, {2, 48}); }));
}

TEST(Transforms, TransposeAnyWidthOfValue) {
  for (const DType dtype : {DType::f32, DType::bf16}) {
    const Tensor turned = transpose(cast(counting({20, 3}), dtype));
    EXPECT_EQ(turned.shape(), (Shape{3, 20}));
    EXPECT_EQ(part(turned, {1, 2, 18, 2}), (Values{55, 58, 56, 59}));
    EXPECT_EQ(transpose(turned).to_f32(), counting({20, 3}).to_f32());
  }
}

TEST(Transforms, ReadAcrossQuantizedBlocks) {
  const Tensor quantized = cast(counting({2, 64}), DType::q8_0);
  const Values all = quantized.to_f32();
  EXPECT_EQ(part(transpose(quantized), {31, 2, 1, 1}), (Values{all[95], all[96]}));
}

TEST(Transforms, WeighEachColumnAlikeInAnyRectangle) {
  Values importance(768, 1);
  importance[300] = 200;
  const Tensor source = tensor_from_values(random_values(40 * 768, 1), {40, 768});
  const Tensor weighted = weighted_q6_k(source, importance);
  const Values all = weighted.to_f32();
  const Values plain = cast(source, DType::q6_k).to_f32();
  const Values exact = source.to_f32();
  double weighted_squares = 0;
  double plain_squares = 0;
  for (std::size_t row = 0; row < 40; ++row) {
    const std::size_t first = row * 768;
    ASSERT_EQ(part(weighted, {row, 1, 256, 256}), Values(&all[first + 256], &all[first + 512]));
    weighted_squares += std::pow(all[first + 300] - exact[first + 300], 2);
    plain_squares += std::pow(plain[first + 300] - exact[first + 300], 2);
  }
  EXPECT_LT(weighted_squares, plain_squares / 2);
}

TEST(Transforms, SliceAndJoinMatricesAndVectors) {
  EXPECT_EQ(slice(counting({5}), 1, 2).to_f32(), (Values{1, 2}));
  const Tensor joined = concatenate({slice(counting({3, 2}), 2, 1), cast(counting({2, 2}), DType::f16)});
  EXPECT_EQ(joined.dtype(), DType::f32);
  EXPECT_EQ(part(joined, {0, 3, 1, 1}), (Values{5, 1, 3}));
  EXPECT_EQ(part(concatenate({counting({3}), counting({2})}), {0, 1, 2, 3}), (Values{2, 0, 1}));
}

TEST(Transforms, PermuteNearAndFar) {
  const Tensor strided = permute(counting({9, 2}), [](std::size_t row) { return row * 7 % 9; });
  EXPECT_EQ(part(strided, {0, 2, 0, 2}), (Values{0, 1, 14, 15}));
  EXPECT_EQ(part(strided, {1, 4, 1, 1}), (Values{15, 11, 7, 3}));
  EXPECT_EQ(permute(counting({3}), [](std::size_t i) { return 2 - i; }).to_f32(), (Values{2, 1, 0}));
}

TEST(Transforms, RefuseValuesThatTheTypeCannotHold) {
  const auto stored = [](float value, DType dtype) {
    return cast(tensor_from_values(Values(32, value), {32}), dtype).to_f32()[0];
  };
  EXPECT_EQ(stored(65519, DType::f16), 65504);
  EXPECT_EQ(stored(INFINITY, DType::f16), INFINITY);
  EXPECT_TRUE(fails_with(Kind::bad_input, "65520, which f16", [&] { stored(65520, DType::f16); }));
  EXPECT_TRUE(fails_with(Kind::bad_input, "nan, which q8_0", [&] { stored(NAN, DType::q8_0); }));
  EXPECT_TRUE(fails_with(Kind::bad_input, "q8_0", [&] { stored(1e7, DType::q8_0); }));
  EXPECT_TRUE(fails_with(Kind::bad_input, "to i8", [&] { stored(1, DType::i8); }));
}

}  // namespace
}  // namespace slipway
