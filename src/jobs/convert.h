#pragma once

#include <filesystem>
#include <functional>
#include <optional>

#include "convert/receipt.h"
#include "convert/target.h"
#include "jobs/choose_type.h"
#include "jobs/verify.h"
#include "tensor/checkpoint.h"

namespace slipway {

struct ConvertOptions {
  Target target;
  bool force = false;                   ///< Replace the model that is at `out`. Other files there stay.
  bool dry_run = false;                 ///< Make every structural check, and write nothing.
  std::optional<VerifyOptions> verify;  ///< Keep the artifact only if it passes; otherwise throw check_failed.
  std::size_t threads = 1;
  TypeLimits limits;  ///< For gguf:auto, which measures in a dry run too, and throws check_failed if no type fits.
  std::function<void(const TypeChoice&)> on_choice;  ///< Gets gguf:auto's table before anything is written or thrown.
};

/// Throws bad_input for what convert() would refuse whatever the source, so that a caller can ask before a download.
void check_options(const std::filesystem::path& out, const ConvertOptions& options);

/// Writes the artifact and its receipt to `out`, a folder or a name ending in .gguf, which open_checkpoint can then
/// read. Shows progress on stderr. If it throws, `out` is as it was.
Receipt convert(const Checkpoint& source, const std::filesystem::path& out, const ConvertOptions& options);

/// Atomically puts a later verification into the receipt of the artifact at `out`.
void record_verification(const std::filesystem::path& out, const Verification& verification);

}  // namespace slipway
