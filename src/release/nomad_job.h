#pragma once

#include <string>
#include <string_view>

#include "base/json.h"
#include "release/cluster.h"

namespace slipway {

/// The name of a job's one group, and of that group's one task.
inline constexpr std::string_view nomad_task = "replica";

/// The job, named as cluster_name() says, and likewise its service. It holds no secret.
Json nomad_job(const Deployment& deployment, const ClusterOptions& options, const std::string& platform_id,
               const std::string& name_space);

/// The variable that Nomad lets a job, and no other, read without a policy.
std::string nomad_variable_path(std::string_view job);

/// What that variable holds, which become a replica's environment.
Json nomad_secrets(const Deployment& deployment, const ClusterOptions& options);

}  // namespace slipway
