#include "base/disk_space.h"

#include "base/error.h"
#include "base/folder.h"

namespace slipway {

void require_disk_space(const std::filesystem::path& place, std::uint64_t bytes, std::string_view remedy) {
  std::filesystem::path existing = std::filesystem::absolute(place);
  while (existing.has_relative_path() && !entry_exists(existing)) existing = existing.parent_path();
  std::error_code unknown;
  const std::filesystem::space_info space = std::filesystem::space(existing, unknown);
  // Some network file systems report a capacity of zero.
  if (unknown || space.capacity == 0 || space.available >= bytes) return;
  throw Error{Kind::environment,
              "{}: needs {}, but its disk has {} free; make room or {}",
              place,
              format_bytes(bytes),
              format_bytes(space.available),
              remedy};
}

}  // namespace slipway
