#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/byte_source.h"

/// Which files are one set of weights, and which of them a new version of it leaves stale.
namespace slipway {

/// The path that a set of weights has as one file, which its shards, its index and its external data share:
/// "a/model.safetensors" for "a/model-00001-of-00002.safetensors". Nothing for any other file.
std::optional<std::string> weights_set_of(std::string path);

/// An index of shards, or an ONNX graph.
bool names_weights_parts(const std::string& path);

/// For each index and graph, the paths of the files that it names.
using WeightsParts = std::map<std::string, std::vector<std::string>>;

/// A store moves files of any content, so one that cannot be read as what its name says gets a warning and no entry.
WeightsParts read_weights_parts(std::span<const std::string> paths,
                                const std::function<SharedBytes(const std::string&)>& open);

/// Those of `present` that belong to a set of which `arriving` brings a version that can be loaded without them.
std::vector<std::string> superseded_weights(std::span<const std::string> arriving, const WeightsParts& parts,
                                            std::span<const std::string> present);

}  // namespace slipway
