#include "formats/file_plan.h"

#include <atomic>

#include "base/hash.h"
#include "support/errors.h"
#include "support/temporary_folder.h"

namespace slipway {
namespace {

/// The digest and the content.
std::pair<std::string, std::string> written(const FilePlan& plan, std::size_t threads) {
  const TemporaryFolder folder;
  File file{folder.path() / "file", File::Mode::create};
  Progress progress{"test", plan.size, Progress::Unit::bytes};
  const std::string digest = write_planned_file(plan, file, threads, progress);
  return {digest, read_all(*open_file(file.path()))};
}

TEST(FilePlan, GivesTheSameBytesAndHashAtAnyThreadCount) {
  FilePlan plan{.header = "head"};
  std::string expected = plan.header;
  for (const Shape& shape : {Shape{0, 4}, Shape{}, Shape{5000, 1001}, Shape{4, 0}, Shape{3, 300'001}}) {
    std::string bytes(checked_bytes(DType::u8, shape), '\0');
    for (std::size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<char>(i % 251);
    plan.tensors.push_back({"", stored_tensor(bytes_in_memory("", bytes), 0, DType::u8, shape), expected.size()});
    expected += bytes + std::string(5, '\0');
  }
  plan.size = expected.size();
  Hasher hasher;
  hasher.update(expected);
  const std::pair right{hasher.finish(), expected};
  for (const std::size_t threads : {1, 2, 7, 1024}) EXPECT_TRUE(written(plan, threads) == right) << threads;
}

TEST(FilePlan, ReadsAHugeTensorInSmallPartsAndReportsTheFirstError) {
  std::atomic<std::size_t> bytes_asked{0};
  const Tensor huge{DType::f32, {4, std::size_t{1} << 40}, [&](const Rect& rect, std::span<std::byte> out) {
                      bytes_asked += out.size();
                      if (rect.column >= 1 << 20) throw Error{Kind::bad_input, "failed at {}.", rect.column};
                    }};
  const FilePlan plan{.tensors = {{"huge", huge}}, .size = huge.bytes()};
  EXPECT_TRUE(fails_with(Kind::bad_input, "huge: failed at 1048576.", [&] { written(plan, 8); }));
  EXPECT_LT(bytes_asked, 64 << 20);
}

}  // namespace
}  // namespace slipway
