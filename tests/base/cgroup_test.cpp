#include "base/cgroup.h"

#include <gtest/gtest.h>

#include "support/temporary_folder.h"

namespace slipway {
namespace {

TEST(Cgroup, TheLowestLimitOnTheWayUpCounts) {
  const TemporaryFolder root;
  const std::filesystem::path membership = root.write("membership", "1:cpu:/other\n0::/nomad.slice/share/task\n");
  root.write("other/memory.max", "1\n");
  root.write("nomad.slice/share/memory.max", "max\n");
  EXPECT_EQ(cgroup_memory_limit(root.path(), membership), UINT64_MAX);
  root.write("nomad.slice/share/task/memory.max", "3000\n");
  EXPECT_EQ(cgroup_memory_limit(root.path(), membership), 3000U);
  root.write("nomad.slice/memory.max", "2000\n");
  EXPECT_EQ(cgroup_memory_limit(root.path(), membership), 2000U);
  root.write("memory.max", "1000\n");
  EXPECT_EQ(cgroup_memory_limit(root.path(), root.path() / "absent"), 1000U);
}

}  // namespace
}  // namespace slipway
