#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "release/deployer.h"

/// What the deployers share that hand replicas to a cluster's scheduler.
namespace slipway {

/// What is absent was not given.
struct ClusterOptions {
  std::optional<std::string> image;           ///< Holds `slipway` on its PATH.
  std::optional<std::string> program;         ///< Nomad without an image: where `slipway` lies on the nodes.
  std::optional<std::string> name_space;      ///< Absent: the one that the user's login names.
  std::optional<std::string> store_secret;    ///< What holds the store's credentials in the cluster.
  std::optional<std::string> vllm_image;      ///< KServe: vLLM generates, beside each replica.
  std::optional<std::size_t> cores;           ///< This and the next two are for each replica.
  std::optional<std::uint64_t> memory_bytes;  ///< Absent: from the artifact's size.
  std::optional<std::size_t> gpus;
  std::optional<std::size_t> ready_timeout_s;

  std::size_t ready_limit_s() const { return ready_timeout_s.value_or(600); }
  bool operator==(const ClusterOptions&) const = default;
};

/// How long a scheduler must let a replica run after SIGTERM, since `serve` drains for 25 s.
inline constexpr int replica_stop_grace_s = 30;

struct ReplicaResources {
  std::size_t cores = 1;  ///< Also the replica's --threads.
  std::uint64_t memory_mib = 0;
  std::uint64_t disk_mib = 0;
  std::size_t gpus = 0;
};

ReplicaResources replica_resources(const Deployment& deployment, const ClusterOptions& options);

class Database;

/// 16 hexadecimal digits that mark what this ledger's platform runs on a cluster.
std::string cluster_platform_id(Database& ledger);

/// A DNS label of at most 32 characters that starts with a letter, as in "my-bot-v2-1f3a9c0d". Its end is a hash of
/// both arguments, so that neither ids that differ only in punctuation nor two platforms on one cluster share a name.
std::string cluster_name(std::string_view platform_id, std::string_view deployment_id);

/// Throws bad_input if the artifact or the reward model lies on this machine alone, as from a run without --store, or
/// if the engine's address holds a login, which whoever can read the cluster's objects would see.
void require_fit_for_cluster(const Deployment& deployment);

/// As serve_arguments(). The config means the same, but is printable ASCII without "$", "%" or "{{", so that neither a
/// scheduler nor a templating tool before it changes a user's text.
std::vector<std::string> cluster_serve_arguments(Deployment deployment, std::size_t threads);

/// `address` is IPv4, IPv6 or a name.
std::string replica_url(std::string_view address, std::int64_t port);

}  // namespace slipway
