#include "release/ledger_patience.h"

#include <algorithm>

#include "base/error.h"
#include "base/wait.h"

namespace slipway {

void record_patiently(const std::function<void()>& write) {
  constexpr double longest_pause_s = 12.8;
  for (double pause_s = 0.05;; pause_s = std::min(2 * pause_s, longest_pause_s)) {
    try {
      write();
      return;
    } catch (const Error& error) {
      if (error.kind() != Kind::environment) throw;
      log_info("  {}; trying again in {} s", error.what(), pause_s);
    }
    sleep_unless_interrupted(pause_s);
  }
}

}  // namespace slipway
