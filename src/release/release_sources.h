#pragma once

#include <optional>
#include <string>

#include "release/catalog.h"
#include "tensor/checkpoint.h"

namespace slipway {

/// The record's fields that describe a model. Throws bad_input if the server could not run it.
Json servable_model_facts(const Checkpoint& checkpoint);

/// What a release's artifacts are made from, opened when first needed. For one thread.
class ReleaseSources {
 public:
  struct Source {
    Checkpoint checkpoint;
    std::string digest;
  };

  ReleaseSources(Catalog& catalog, std::string id, std::size_t threads);

  /// Downloads the sources, refuses a model that cannot be served, and notes in the record what it is.
  void fetch();

  /// Both throw bad_input if the bytes are no longer those that fetch() saw, even in an earlier process.
  const Source& model();
  const Source& reward();

 private:
  Checkpoint open_model(const SourceOptions& options);
  Checkpoint open_reward();
  Source with_digest(Checkpoint checkpoint) const;
  Source unchanged(Checkpoint checkpoint, const char* noted_as);

  Catalog& catalog_;
  std::string id_;
  std::size_t threads_;
  Submission submission_;
  std::optional<Source> model_;
  std::optional<Source> reward_;
};

}  // namespace slipway
