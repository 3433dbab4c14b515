#include "release/deployer.h"

#include "base/error.h"
#include "release/artifact_store.h"
#include "release/cluster.h"
#include "release/kserve_deployer.h"
#include "release/local_deployer.h"
#include "release/nomad_deployer.h"

namespace slipway {

std::vector<std::string> serve_arguments(const Deployment& deployment) {
  // With "=", a value that starts with a dash is still a value.
  std::vector<std::string> arguments{"serve", deployment.artifact, "--name=" + deployment.id,
                                     fmt::format("--threads={}", deployment.threads)};
  if (!deployment.config.empty()) arguments.push_back("--config=" + deployment.config);
  if (deployment.engine != "builtin") arguments.push_back("--engine=" + deployment.engine);
  if (deployment.reward) arguments.push_back("--reward=" + *deployment.reward);
  if (is_in_s3(deployment.artifact)) arguments.emplace_back("--check-receipt");
  return arguments;
}

std::unique_ptr<Deployer> make_deployer(std::string_view name, const ClusterOptions& cluster,
                                        const std::string& platform_id) {
  if (name == "kserve") return make_kserve_deployer(cluster, platform_id);
  if (cluster.vllm_image) throw Error{Kind::bad_input, "--vllm-image needs --deployer kserve"};
  if (name == "nomad") return make_nomad_deployer(cluster, platform_id);
  if (name != "local") throw Error{Kind::bad_input, "--deployer must be local, nomad or kserve, not '{}'", name};
  if (cluster != ClusterOptions{}) {
    throw Error{Kind::bad_input,
                "--image, --namespace, --store-secret, --gpus, --ready-timeout and the --replica flags need a cluster; "
                "give --deployer nomad or kserve"};
  }
  return make_local_deployer(platform_id);
}

}  // namespace slipway
