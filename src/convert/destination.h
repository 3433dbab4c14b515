#pragma once

#include <filesystem>
#include <set>
#include <string>

#include "base/staged_output.h"
#include "convert/target.h"
#include "tensor/checkpoint.h"

namespace slipway {

/// What an OUT stands for.
struct Destination {
  std::filesystem::path folder;
  StagedOutput::Scope scope;  ///< Only a whole folder gets the side files.
  std::string gguf_name;
  std::string receipt_name;
};

Destination parse_destination(const std::filesystem::path& out);

/// Throws bad_input if the target cannot be written there.
void check_destination(const Destination& destination, const Target& target);

/// The files there that the new artifact supersedes. Throws bad_input if the destination holds the source, or if it is
/// in use and `force` is not set.
std::set<std::string> superseded_files(const Destination& destination, const Checkpoint& source, bool force);

}  // namespace slipway
