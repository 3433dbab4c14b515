#pragma once

#include <optional>
#include <string>

#include "release/local_replica.h"
#include "release/record.h"
#include "release/workspace.h"
#include "tensor/checkpoint.h"

namespace slipway {

/// One model on its way from its source to a server on this machine. The server ends with this object.
class Release {
 public:
  /// Throws bad_input, having touched nothing, if a stage would refuse the submission's settings.
  Release(Submission submission, ReplicaOptions replica, const std::filesystem::path& home);

  /// Runs fetch, convert, verify, deploy and stress check. If one fails it throws, and the record says so. Only an
  /// artifact that has passed verify stays on disk.
  void ship();

  /// After ship(): returns on SIGINT or SIGTERM, and throws if the server ends first.
  void keep_serving();

  const ReleaseRecord& record() const { return record_; }

  /// After ship(): a shell command that gets a reply. Any key is left to the variable SLIPWAY_API_KEY.
  std::string curl_example() const;

 private:
  VerifyOptions verify_options() const;

  void fetch();
  void convert();
  void verify();
  void deploy();
  void stress_check();

  ReleaseRecord record_;
  ReplicaOptions replica_options_;
  std::optional<Workspace> workspace_;
  std::optional<Checkpoint> source_;
  std::size_t context_length_ = 0;
  bool chats_ = false;
  std::optional<LocalReplica> replica_;
};

}  // namespace slipway
