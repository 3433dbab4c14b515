#include "store/source_fence.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/folder.h"
#include "base/quoting.h"
#include "store/hub.h"

namespace slipway {
namespace {

thread_local const SourceFence* innermost_fence = nullptr;

bool lies_under(const std::string& source, const std::filesystem::path& folder) {
  try {
    const std::filesystem::path top = resolved(folder);
    const std::filesystem::path path = resolved(source);
    return std::ranges::mismatch(top, path).in1 == top.end();
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

void check_source_allowed(const std::string& source, std::span<const std::filesystem::path> folders) {
  // The system would read only as far as a NUL, and a local path wins over an address.
  if (!source.contains('\0')) {
    if ((source.starts_with("s3://") || parse_hub_location(source)) && !entry_exists(source)) return;
    if (std::ranges::any_of(folders, [&](const auto& folder) { return lies_under(source, folder); })) return;
  }
  const std::vector<std::string> names{folders.begin(), folders.end()};
  throw Error{Kind::bad_input,
              "{}: a submission over the network may name local paths only under the folders given to `slipway up "
              "--allow-folder` ({}); use one of those, a Hub name or s3://, or run `slipway ship` on the platform's "
              "machine",
              one_line(source), names.empty() ? "none" : format_list(names)};
}

SourceFence::SourceFence(std::optional<std::vector<std::filesystem::path>> folders)
    : folders_{std::move(folders)}, outer_{std::exchange(innermost_fence, this)} {}

SourceFence::~SourceFence() { innermost_fence = outer_; }

void SourceFence::check(const std::string& source) {
  for (const SourceFence* fence = innermost_fence; fence != nullptr; fence = fence->outer_) {
    if (fence->folders_) check_source_allowed(source, *fence->folders_);
  }
}

}  // namespace slipway
