#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <memory>
#include <thread>

#include "formats/bnb/reader.h"
#include "formats/bnb/writer.h"
#include "support/random_values.h"
#include "tensor/error_meter.h"

namespace slipway {
namespace {

/// Several pieces, in rows that are neither whole blocks nor whole bytes of NF4.
class ScaledEncodingTest : public testing::TestWithParam<BnbType> {
 protected:
  std::vector<NamedTensor> encoded(std::shared_ptr<ErrorMeter> meter = {}) {
    const Tensor counted{DType::f32, matrix.shape(), [this](const Rect& rect, std::span<std::byte> out) {
                           values_read += rect.values();
                           matrix.read(rect, out);
                         }};
    return bnb_tensors(GetParam(), "fc", counted, std::move(meter));
  }

  static std::vector<std::byte> in_pieces(const Tensor& tensor) {
    std::vector<std::byte> bytes(tensor.bytes());
    for (std::size_t done = 0; done < tensor.values();) {
      const Rect rect = tensor.piece_from(done);
      tensor.read(rect, std::span{bytes}.subspan(stored_bytes(tensor.dtype(), done),
                                                 stored_bytes(tensor.dtype(), rect.values())));
      done += rect.values();
    }
    return bytes;
  }

  /// Reading `rect` gives that part of the whole.
  static void expect_part(const Tensor& tensor, const Rect& rect) {
    const std::vector<std::byte> whole = in_pieces(tensor);
    const std::size_t size = stored_bytes(tensor.dtype(), 1);
    std::vector<std::byte> expected;
    for (std::size_t row = rect.row; row < rect.row + rect.rows; ++row) {
      std::copy_n(&whole[(row * tensor.columns() + rect.column) * size], rect.columns * size,
                  std::back_inserter(expected));
    }
    std::vector<std::byte> part(expected.size());
    tensor.read(rect, part);
    EXPECT_EQ(part, expected);
  }

  Tensor matrix = tensor_from_values(random_values(601 * 999, 1), {601, 999});
  std::atomic<std::size_t> values_read = 0;
};

INSTANTIATE_TEST_SUITE_P(Types, ScaledEncodingTest, testing::Values(BnbType::int8, BnbType::nf4));

TEST_P(ScaledEncodingTest, CodesAndThenScalesReadEachValueOnce) {
  for (const NamedTensor& named : encoded()) in_pieces(named.tensor);
  EXPECT_EQ(values_read, matrix.values());
}

TEST_P(ScaledEncodingTest, TheOrderOfReadsChangesNeitherBytesNorError) {
  const auto meter = std::make_shared<ErrorMeter>();
  const std::vector<NamedTensor> in_order = encoded(meter);
  const std::vector<std::byte> codes = in_pieces(in_order[0].tensor);
  const std::vector<std::byte> scales = in_pieces(in_order[1].tensor);

  const auto other_meter = std::make_shared<ErrorMeter>();
  const std::vector<NamedTensor> racing = encoded(other_meter);
  EXPECT_EQ(in_pieces(racing[1].tensor), scales);
  {
    const std::jthread other{[&] { EXPECT_EQ(in_pieces(racing[0].tensor), codes); }};
    for (int turn = 0; turn < 3; ++turn) EXPECT_EQ(in_pieces(racing[1].tensor), scales);
  }
  EXPECT_EQ(other_meter->result()->rms, meter->result()->rms);
}

TEST_P(ScaledEncodingTest, AnyRectangleCanBeRead) {
  const std::vector<NamedTensor> tensors = encoded();
  expect_part(tensors[0].tensor, GetParam() == BnbType::int8 ? Rect{3, 5, 7, 11} : Rect{33, 70, 0, 1});
  expect_part(tensors[1].tensor, {0, 1, 5, 200});
  expect_part(read_bnb({.tensors = tensors}).weights.at(0).values, {3, 5, 8, 131});
}

}  // namespace
}  // namespace slipway
