#pragma once

#include <cstdint>
#include <filesystem>

namespace slipway {

/// The lowest memory limit of this process's control group (version 2) and those above it, or UINT64_MAX.
std::uint64_t cgroup_memory_limit(const std::filesystem::path& mount = "/sys/fs/cgroup",
                                  const std::filesystem::path& membership = "/proc/self/cgroup");

}  // namespace slipway
