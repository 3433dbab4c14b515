#pragma once

#include <map>
#include <optional>
#include <string>

#include "tensor/checkpoint.h"

namespace slipway {

/// Whether transformers ties the head to the embedding when it loads this config, by `tie_word_embeddings` or the
/// family's default. False if that is not known, and nothing if there is no config.
std::optional<bool> config_tie(const Checkpoint& checkpoint);

struct Ties {
  /// The tensors that need not be stored since loading restores them, each with the one that it is restored from.
  std::map<std::string, std::string> stored_under;
  /// The config ties a head that differs from its embedding, so a loader that obeys it would lose the head.
  bool contradicted = false;
};

enum class TieEvidence {
  values,
  headers,  ///< Takes the config's word for tensors of one shape, and reads neither.
};

/// Works for any architecture, by the names that transformers' models give to heads and embeddings. Reads a head and
/// its embedding only if the config ties them and the source does not say that they are one. Without a config, only
/// the source's word counts.
Ties find_ties(const Checkpoint& checkpoint, TieEvidence evidence = TieEvidence::values);

}  // namespace slipway
