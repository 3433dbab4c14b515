#include "release/deployer.h"

#include "base/error.h"
#include "release/local_deployer.h"

namespace slipway {

std::vector<std::string> serve_arguments(const Deployment& deployment) {
  // With "=", a value that starts with a dash is still a value.
  std::vector<std::string> arguments{"serve", deployment.artifact, "--name=" + deployment.id,
                                     fmt::format("--threads={}", deployment.threads)};
  if (!deployment.config.empty()) arguments.push_back("--config=" + deployment.config);
  if (deployment.engine != "builtin") arguments.push_back("--engine=" + deployment.engine);
  if (deployment.reward) arguments.push_back("--reward=" + *deployment.reward);
  return arguments;
}

std::unique_ptr<Deployer> make_deployer(std::string_view name) {
  if (name == "local") return make_local_deployer();
  throw Error{Kind::bad_input, "--deployer must be local, not '{}'", name};
}

}  // namespace slipway
