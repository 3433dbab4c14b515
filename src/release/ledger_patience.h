#pragma once

#include <functional>

namespace slipway {

/// For a task's write that says where its work stands: if that were dropped, the work would look under way for as long
/// as the platform runs. So `write` is tried again for as long as the disk fails. Throws Kind::interrupted.
void record_patiently(const std::function<void()>& write);

}  // namespace slipway
