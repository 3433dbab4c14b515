#include "base/cgroup.h"

#include <algorithm>
#include <fstream>
#include <string>

namespace slipway {

std::uint64_t cgroup_memory_limit(const std::filesystem::path& mount, const std::filesystem::path& membership) {
  std::filesystem::path group;
  std::ifstream lines{membership};
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("0::/")) group = std::filesystem::path{line.substr(3)}.relative_path();
  }
  std::uint64_t lowest = UINT64_MAX;
  for (;; group = group.parent_path()) {
    // A group with no limit says "max".
    if (std::uint64_t limit = 0; std::ifstream{mount / group / "memory.max"} >> limit) lowest = std::min(lowest, limit);
    if (group.empty()) return lowest;
  }
}

}  // namespace slipway
