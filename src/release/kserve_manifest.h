#pragma once

#include <string>
#include <string_view>

#include "release/cluster.h"
#include "release/deployer.h"

namespace slipway {

/// The label that says which platform made an object. KServe passes it on to the pods.
inline constexpr std::string_view kserve_platform_label = "slipway/platform";
/// The annotation with a deployment's id, which may be no valid name or label.
inline constexpr std::string_view kserve_id_annotation = "slipway/deployment";
inline constexpr int kserve_replica_port = 8080;

/// An InferenceService as YAML, which refers to secrets and holds none. Throws bad_input if no cluster could run it.
std::string kserve_manifest(const Deployment& deployment, const ClusterOptions& options, std::string_view platform_id);

/// The name of the Secret from which the replicas of `service` take their key.
std::string kserve_key_secret_name(std::string_view service);
/// That Secret, as JSON.
std::string kserve_key_secret(const Deployment& deployment, std::string_view platform_id);

}  // namespace slipway
