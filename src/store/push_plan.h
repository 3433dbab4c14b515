#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "store/push_store.h"

namespace slipway {

/// The path that a set of weights has as one file, which its shards, its index and its external data share:
/// "a/model.safetensors" for "a/model-00001-of-00002.safetensors". Nothing for any other file.
std::optional<std::string> weights_set_of(std::string path);

/// Those of `stored` that belong to a set of weights of which `pushed` holds a whole new version.
std::vector<std::string> superseded_weights(std::span<const std::string> pushed, const StoredFiles& stored);

/// Hashes only the files that the store may already have. Throws bad_input if an index would be left without its
/// shards, or with `add_only` if a stored file would change.
PushPlan plan_push(const std::vector<PushFile>& files, PushStore& store, bool add_only);

}  // namespace slipway
