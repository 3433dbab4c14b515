#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace slipway {

/// Replicas of `slipway serve` on one artifact.
struct Deployment {
  std::string id;        ///< Unique on the platform, and the model's name in each replica.
  std::string artifact;  ///< A folder, or s3://...
  std::uint64_t artifact_bytes = 0;
  std::string target;                 ///< The artifact's, as in "gguf:q8_0".
  std::optional<std::string> reward;  ///< A SOURCE.
  std::uint64_t reward_bytes = 0;
  std::string config;  ///< JSON for `serve --config`, or empty.
  std::string engine = "builtin";
  std::size_t replicas = 1;
  std::size_t threads = 1;
  std::string api_key;  ///< The only key that the replicas accept.
};

/// What follows the program's name in a replica's command, but for --host and --port. The key goes in SLIPWAY_API_KEY.
std::vector<std::string> serve_arguments(const Deployment& deployment);

/// What a long wait reports to, and what ends it early by throwing.
struct DeployWatch {
  std::function<void(std::string_view line)> log;  ///< May be kept, and called from any thread, until remove().
  std::function<void()> throw_if_cancelled;
};

/// Keeps replicas running somewhere. Safe to use from many threads, for different ids.
class Deployer {
 public:
  virtual ~Deployer() = default;

  /// Makes what runs match `deployment`, adopting what does already, and returns when every replica is ready. If a new
  /// deployment fails, it throws the reason and leaves nothing of it running.
  virtual void deploy(const Deployment& deployment, const DeployWatch& watch) = 0;

  /// The root URLs of the replicas now, healthy or not.
  virtual std::vector<std::string> endpoints(const std::string& id) = 0;

  /// An unknown id is no error.
  virtual void remove(const std::string& id) = 0;

  /// The ids of all that this platform has running, including what an earlier run of it started.
  virtual std::vector<std::string> running() = 0;

  /// What deploy() would give its scheduler, as text.
  virtual std::string manifest(const Deployment& deployment) = 0;
};

struct ClusterOptions;

/// Connects to nothing yet. `platform_id` marks what this platform runs on a cluster that others use too. Throws
/// bad_input for a name that is no deployer's, and for options that this one cannot work with.
std::unique_ptr<Deployer> make_deployer(std::string_view name, const ClusterOptions& cluster,
                                        const std::string& platform_id);

}  // namespace slipway
