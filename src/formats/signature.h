#pragma once

#include "base/byte_source.h"

namespace slipway {

enum class Signature { gguf, pickle, safetensors, other };

/// What a file's first bytes say that it is. Throws as require_content does.
Signature read_signature(const ByteSource& file);

/// Throws bad_input if the file is only a Git LFS pointer to its content.
void require_content(const ByteSource& file);

}  // namespace slipway
