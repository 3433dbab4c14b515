#include "base/pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "base/cgroup.h"
#include "base/error.h"

namespace slipway {

Pages::Pages(std::size_t bytes, Use use) : size_{bytes} {
  if (bytes == 0) return;
  constexpr std::size_t huge_page_bytes = 2 << 20;
  const bool huge = use == Use::dense && bytes >= huge_page_bytes;
  mapped_ = bytes + (huge ? huge_page_bytes : 0);
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | (use == Use::sparse ? MAP_NORESERVE : 0);
  start_ = mapping_ = ::mmap(nullptr, mapped_, PROT_READ | PROT_WRITE, flags, -1, 0);
  if (mapping_ == MAP_FAILED) throw Error{Kind::environment, "out of memory: cannot get {} more", format_bytes(bytes)};
  std::size_t space = mapped_;
  if (huge) std::align(huge_page_bytes, bytes, start_, space);
#ifdef MADV_HUGEPAGE
  ::madvise(start_, bytes, huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
#endif
}

Pages::Pages(Pages&& other) noexcept { *this = std::move(other); }

Pages& Pages::operator=(Pages&& other) noexcept {
  std::swap(mapping_, other.mapping_);
  std::swap(mapped_, other.mapped_);
  std::swap(start_, other.start_);
  std::swap(size_, other.size_);
  return *this;
}

Pages::~Pages() {
  if (mapping_ != nullptr) ::munmap(mapping_, mapped_);
}

void Pages::reserve(std::size_t bytes) {
  if (bytes > size_) *this = Pages{bytes, Use::dense};
}

std::uint64_t memory_limit_bytes() {
  const std::uint64_t installed = ::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE);
  return std::min(cgroup_memory_limit(), installed);
}

}  // namespace slipway
