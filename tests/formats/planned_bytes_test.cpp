#include "formats/planned_bytes.h"

#include <gtest/gtest.h>

#include "support/random_values.h"
#include "support/temporary_folder.h"
#include "tensor/transforms.h"

namespace slipway {
namespace {

TEST(PlannedBytes, EveryRangeIsWhatWritingGives) {
  FilePlan plan;
  const std::pair<DType, Shape> kinds[] = {
      {DType::q8_0, {7, 96}}, {DType::f32, {0, 4}},        {DType::f16, {}},
      {DType::bf16, {5, 3}},  {DType::q8_0, {2, 140'000}}, {DType::f16, {900, 320}}};
  for (const auto& [dtype, shape] : kinds) {
    const Tensor tensor = cast(tensor_from_values(random_values(checked_bytes(DType::u8, shape), 1), shape), dtype);
    plan.tensors.push_back({"", tensor, plan.size});
    plan.size += tensor.bytes() + (dtype == DType::f16 ? 5 : 0);
  }
  plan.put_header_first("head");
  const TemporaryFolder folder;
  File file{folder.path() / "file", File::Mode::create};
  Progress progress{"test", plan.size, Progress::Unit::bytes};
  write_planned_file(plan, file, 1, progress);
  const std::string expected = read_all(*open_file(file.path()));

  const SharedBytes bytes = planned_bytes("test", plan);
  EXPECT_TRUE(read_all(*bytes) == expected);
  const auto check = [&](std::size_t offset, std::size_t size) {
    std::string found(std::min(size, expected.size() - offset), '?');
    bytes->read_at(offset, std::as_writable_bytes(std::span{found}));
    EXPECT_TRUE(found == expected.substr(offset, size)) << size << " bytes from " << offset;
  };
  for (std::size_t offset = 0; offset < 800; ++offset) {
    for (const std::size_t size : {1, 33, 34, 250}) check(offset, size);
  }
  for (std::size_t offset = 0; offset < expected.size(); offset += 37'003) check(offset, 150'001);
}

}  // namespace
}  // namespace slipway
