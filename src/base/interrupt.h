#pragma once

namespace slipway {

/// From here on SIGINT and SIGTERM only raise a flag, so that work can unwind and clean up. A second signal ends the
/// process at once.
void catch_interrupts();

bool interrupted();

/// Long loops call this between steps. Throws Kind::interrupted.
void throw_if_interrupted();

}  // namespace slipway
