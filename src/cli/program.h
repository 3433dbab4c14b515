#pragma once

namespace slipway {

/// Parses the command line, runs the command, reports any error on stderr, and returns the exit status.
int run_program(int argc, const char* const* argv) noexcept;

}  // namespace slipway
