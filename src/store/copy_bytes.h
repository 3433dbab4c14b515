#pragma once

#include "base/byte_source.h"
#include "base/file.h"
#include "base/progress.h"

namespace slipway {

/// All of `source`, in bounded memory.
void copy_bytes(const ByteSource& source, File target, Progress& progress);

}  // namespace slipway
