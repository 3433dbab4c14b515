#pragma once

#include <string>

#include "base/byte_source.h"
#include "base/hash.h"
#include "base/progress.h"

/// Hashing whole files, in bounded memory. Each advances `progress`, if there is one, by the bytes that it reads.
namespace slipway {

void hash_source(const ByteSource& source, Hasher& hasher, Progress* progress = nullptr);

std::string sha256_of_source(const ByteSource& source, Progress* progress = nullptr);

/// The name that Git gives the content as a blob.
std::string git_blob_id(const ByteSource& source, Progress* progress = nullptr,
                        Hasher::Algorithm algorithm = Hasher::Algorithm::sha1);

}  // namespace slipway
