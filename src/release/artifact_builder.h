#pragma once

#include <filesystem>
#include <string>

#include "release/artifacts.h"
#include "release/platform_parts.h"
#include "release/release_sources.h"

namespace slipway {

/// Takes a release's artifacts from their sources to the store. Each step saves the artifact's new state once its
/// bytes are durable, and does nothing for one that is past it. For one thread.
class ArtifactBuilder {
 public:
  ArtifactBuilder(PlatformParts& parts, const std::string& id);

  ReleaseSources& sources() { return sources_; }

  /// Both return whether another release's work was reused.
  bool convert(Artifact& artifact);
  bool verify(Artifact& artifact);
  void store(Artifact& artifact);

  /// Removes what an artifact that will never be stored has left in the staging folder and the store.
  void abandon(const Artifact& artifact);

 private:
  std::filesystem::path folder(const Artifact& artifact) const;
  const ReleaseSources::Source& source_of(const Artifact& artifact);
  bool reuse(Artifact& artifact);
  void write(Artifact& artifact);
  std::string claim_address(const Artifact& artifact);
  void clear_staging(const Artifact& artifact);

  PlatformParts& parts_;
  std::string id_;
  Submission submission_;
  ReleaseSources sources_;
};

}  // namespace slipway
