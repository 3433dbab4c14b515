#pragma once

#include <csignal>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/subprocess.h"

namespace slipway {

struct ProgramCall {
  std::vector<std::string> command;
  std::string input;  ///< Its stdin, which unlike the command may hold a secret.
  Subprocess::Variables variables;
  /// Called every few milliseconds, and ends the call by throwing.
  std::function<void()> while_waiting;
  /// What the program and its children get then, and what the program gets if this process dies.
  int ending_signal = SIGKILL;
};

struct ProgramResult {
  bool succeeded = false;
  std::string output;
  std::string errors;
};

/// Runs a program to its end. Nothing if there is no such program.
std::optional<ProgramResult> call_program(const ProgramCall& call);

}  // namespace slipway
