#include <gtest/gtest.h>

#include <atomic>
#include <thread>
#include <vector>

#include "formats/onnx/banded_transpose.h"
#include "formats/onnx/nbits_matrix.h"
#include "support/errors.h"
#include "support/random_values.h"
#include "tensor/transforms.h"

namespace slipway {
namespace {

/// A random matrix that counts the values read from it.
struct CountedMatrix {
  Tensor plain;
  std::atomic<std::size_t> values_read = 0;
  Tensor counted{DType::f32, plain.shape(), [this](const Rect& rect, std::span<std::byte> out) {
                   values_read += rect.values();
                   plain.read(rect, out);
                 }};

  CountedMatrix(std::size_t rows, std::size_t columns)
      : plain{tensor_from_values(random_values(rows * columns, 1), {rows, columns})} {}
};

std::vector<std::byte> bytes_within(const Tensor& tensor, const Rect& rect) {
  std::vector<std::byte> bytes(stored_bytes(tensor.dtype(), rect.values()));
  tensor.read(rect, bytes);
  return bytes;
}

/// Several threads take a few rows at a time, as the workers of a file plan do.
std::vector<std::byte> streamed_by_threads(const Tensor& tensor) {
  constexpr std::size_t step = 7;
  const std::size_t row_bytes = stored_bytes(tensor.dtype(), tensor.columns());
  std::vector<std::byte> bytes(tensor.bytes());
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t row = next.fetch_add(step); row < tensor.rows(); row = next.fetch_add(step)) {
      const std::size_t rows = std::min(step, tensor.rows() - row);
      tensor.read(tensor.row_range(row, rows), std::span{bytes}.subspan(row * row_bytes, rows * row_bytes));
    }
  };
  {
    const std::jthread threads[] = {std::jthread{work}, std::jthread{work}, std::jthread{work}};
  }
  return bytes;
}

TEST(BandedTransposeTest, ReadsEachValueOnceWhateverTheBands) {
  for (const std::size_t band_bytes : {1, 100'000, 1'000'000, 10'000'000}) {
    const CountedMatrix matrix{2003, 211};
    const Tensor expected = transpose(matrix.plain);
    const Tensor banded = transpose_in_bands(matrix.counted, band_bytes);
    EXPECT_TRUE(streamed_by_threads(banded) == bytes_within(expected, expected.whole())) << band_bytes;
    EXPECT_EQ(matrix.values_read, matrix.plain.values());
    EXPECT_TRUE(bytes_within(banded, {5, 150, 33, 900}) == bytes_within(expected, {5, 150, 33, 900}));
  }
}

TEST(BandedTransposeTest, GivesEveryReaderTheFirstError) {
  const Tensor broken{DType::f16, {4096, 256}, [](const Rect& rect, std::span<std::byte>) {
                        if (rect.row >= 1024) throw Error{Kind::bad_input, "row {} is bad", rect.row};
                      }};
  const Tensor banded = transpose_in_bands(broken);
  for (const std::size_t row : {0, 9}) {
    EXPECT_TRUE(fails_with(Kind::bad_input, "row 1024 is", [&] { bytes_within(banded, banded.row_range(row, 1)); }));
  }
}

TEST(NbitsMatrixTest, ReadsTheSourceAgainOnlyForScalesThatDoNotFit) {
  constexpr std::size_t rows = 300;
  constexpr std::size_t columns = 77;
  const std::vector<float> importance = random_values(columns, 2, 0.1F, 0.5F);
  const NbitsMatrix apart = quantize_nbits(CountedMatrix{rows, columns}.plain, importance, 4, DType::f16);
  const std::vector<std::byte> scales = bytes_within(apart.scales, apart.scales.whole());
  EXPECT_FALSE(apart.error->result());
  const std::vector<std::byte> codes = bytes_within(apart.codes, apart.codes.whole());

  for (const std::size_t kept_rows : {0UZ, 100UZ, rows}) {
    const CountedMatrix matrix{rows, columns};
    const NbitsMatrix streamed =
        quantize_nbits(matrix.counted, importance, 4, DType::f16, kept_rows * scales.size() / rows);
    EXPECT_TRUE(streamed_by_threads(streamed.codes) == codes);
    EXPECT_TRUE(streamed_by_threads(streamed.scales) == scales);
    EXPECT_EQ(matrix.values_read, (2 * rows - kept_rows) * columns);
    EXPECT_NEAR(streamed.error->result()->rms, apart.error->result()->rms, 1e-6);
  }
  const auto part = codes.begin() + 2 * apart.codes.columns() + 5;
  EXPECT_EQ(bytes_within(apart.codes, {2, 1, 5, 9}), std::vector(part, part + 9));
}

}  // namespace
}  // namespace slipway
