#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/command.h"
#include "web/platform_server.h"

namespace slipway {

/// The flags of `up`, which `ship` has too. What is absent was not given.
struct PlatformFlags {
  std::optional<std::string> host;
  std::optional<std::size_t> port;
  std::optional<std::string> api_key;
  bool require_keys = false;
  std::vector<std::string> allowed_hosts;
  std::vector<std::string> allowed_folders;
  std::optional<std::string> store;
  std::optional<std::string> deployer;
  ClusterOptions cluster;
  std::optional<std::string> replica_memory;
  std::optional<std::string> engine;
  std::optional<std::string> default_reward;
  std::optional<std::string> safety_judge;
  std::optional<std::size_t> safety_samples;
  std::optional<std::string> safety_prompts;
  bool no_profile = false;
  std::optional<std::size_t> threads;
};

void add_platform_flags(Command& command, PlatformFlags& flags);
/// Those of them that describe a cluster's replicas.
void add_cluster_flags(Command& command, PlatformFlags& flags);

ClusterOptions cluster_options(const PlatformFlags& flags);

/// How the flags and the environment say to run the platform. Throws bad_input for what it would refuse in that.
PlatformServerOptions platform_options(const PlatformFlags& flags);

/// The flags that were given, as `up` takes them. The key is left out, since anyone can read a command line.
std::vector<std::string> platform_arguments(PlatformFlags flags);

}  // namespace slipway
