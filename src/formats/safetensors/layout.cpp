#include "formats/safetensors/layout.h"

#include <algorithm>
#include <utility>

#include "base/error_context.h"

namespace slipway {

SafetensorsLayout::SafetensorsLayout(std::vector<Entry> entries, std::uint64_t data_bytes)
    : entries_{std::move(entries)} {
  std::ranges::stable_sort(entries_, {}, [](const Entry& entry) { return std::pair{entry.begin, entry.end}; });
  std::uint64_t covered = 0;
  for (const Entry& entry : entries_) {
    within(fmt::format("tensor {:?}", entry.name), [&] {
      const std::uint64_t needed = checked_bytes(entry.dtype, entry.shape);
      if (entry.end < entry.begin || entry.end - entry.begin != needed) {
        throw Error{Kind::bad_input, "{} {} takes {} bytes, but its offsets are {} and {}; the header is damaged",
                    entry.dtype,     format_shape(entry.shape),
                    needed,          entry.begin,
                    entry.end};
      }
      if (entry.begin != covered) {
        throw Error{Kind::bad_input, "starts at {} instead of {}, leaving {}; the header is damaged", entry.begin,
                    covered, entry.begin < covered ? "an overlap" : "a hole"};
      }
      if (entry.end > data_bytes) {
        throw Error{Kind::bad_input, "needs {} bytes but {} remain; the file is truncated, so download it again",
                    needed, data_bytes - covered};
      }
    });
    covered = entry.end;
  }
  if (covered != data_bytes) {
    throw Error{Kind::bad_input, "has {} bytes after its last tensor; the file is damaged, so download it again",
                data_bytes - covered};
  }
}

}  // namespace slipway
