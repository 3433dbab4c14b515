#include "cli/platform_flags.h"

#include <cstdint>
#include <type_traits>

#include "base/environment.h"
#include "base/error.h"
#include "base/error_context.h"
#include "base/folder.h"
#include "base/thread_pool.h"
#include "release/home.h"

namespace slipway {
namespace {

template <typename Value>
void spell_flag(const std::string& name, const Value& value, std::vector<std::string>& words) {
  if constexpr (std::is_same_v<Value, bool>) {
    if (value) words.push_back(name);
  } else if constexpr (std::is_same_v<Value, std::vector<std::string>>) {
    for (const std::string& each : value) spell_flag(name, each, words);
  } else if constexpr (requires { value.has_value(); }) {
    if (value) spell_flag(name, *value, words);
  } else {
    words.push_back(fmt::format("{}={}", name, value));
  }
}

}  // namespace

void add_cluster_flags(Command& command, PlatformFlags& flags) {
  ClusterOptions& cluster = flags.cluster;
  command.add("--image IMAGE", &cluster.image, "The container image of a cluster's replicas");
  command.add("--vllm-image IMAGE", &cluster.vllm_image, "On KServe, let vLLM from this image generate the text");
  command.add("--replica-program PATH", &cluster.program,
              "Where slipway lies on Nomad's nodes (default: as here) or in the image (default: on its PATH)");
  command.add("--namespace NAME", &cluster.name_space, "The cluster's namespace (default: your login's)");
  command.add("--store-secret NAME", &cluster.store_secret,
              "The Kubernetes secret or Nomad variable with the store's credentials");
  command.add("--replica-cores N", &cluster.cores, "Cores for each replica on a cluster (default: --threads)", 1, 1024);
  command.add("--replica-memory SIZE", &flags.replica_memory,
              "Memory for each replica on a cluster (default: by the artifact's size)");
  command.add("--gpus N", &cluster.gpus, "GPUs for each replica on a cluster (default: 0)", 0, 64);
  command.add("--ready-timeout SECONDS", &cluster.ready_timeout_s,
              "How long a cluster has to get a release's replicas ready (default: 600)", 1, 86'400);
}

void add_platform_flags(Command& command, PlatformFlags& flags) {
  const PlatformOptions usual;
  command.add("--host HOST", &flags.host, "The address to listen on; any but loopback needs keys (default: 127.0.0.1)");
  command.add("--port N", &flags.port, "The port to listen on; 0 takes a free one (default: 8080)", 0, UINT16_MAX);
  command.add("--api-key KEY", &flags.api_key,
              "Ask for keys, and take this one as a user's (default: SLIPWAY_API_KEY)");
  command.add("--require-keys", &flags.require_keys, "Ask for keys on loopback too");
  command.add("--allow-host NAME", &flags.allowed_hosts,
              "A name by which the platform is reached, as through a proxy; needs keys (repeatable)");
  command.add("--allow-folder DIR", &flags.allowed_folders,
              "Let submissions over the network name paths under this folder (repeatable)");
  command.add("--store PLACE", &flags.store, "A folder or s3://... for the artifacts (default: SLIPWAY_HOME/releases)");
  command.add("--deployer NAME", &flags.deployer, "What runs the replicas: local, nomad or kserve (default: local)");
  add_cluster_flags(command, flags);
  command.add("--engine ENGINE", &flags.engine, "builtin, llama-server or a URL (default: builtin)");
  command.add("--default-reward SOURCE", &flags.default_reward, "What `reward_repo: default` stands for");
  command.add("--safety-judge JUDGE", &flags.safety_judge,
              fmt::format("A classifier's or chat model's SOURCE, a URL, or none (default: {})", usual.safety_judge));
  command.add("--safety-samples N", &flags.safety_samples,
              fmt::format("Replies to judge for each release (default: {})", usual.safety_samples), 1, 1'000'000);
  command.add("--safety-prompts FILE", &flags.safety_prompts, "Opening conversations in place of the built-in ones");
  command.add("--no-profile", &flags.no_profile, "Do not measure latency against throughput for each release");
  command.add("--threads N", &flags.threads, "Threads to compute with (default: the available cores)", 1, 1024);
}

ClusterOptions cluster_options(const PlatformFlags& flags) {
  ClusterOptions cluster = flags.cluster;
  if (flags.replica_memory) {
    cluster.memory_bytes = within("--replica-memory", [&] { return parse_bytes(*flags.replica_memory); });
  }
  return cluster;
}

PlatformServerOptions platform_options(const PlatformFlags& flags) {
  if (flags.api_key == "") throw Error{Kind::bad_input, "--api-key is empty; give a key or leave the flag out"};
  PlatformServerOptions options{
      .access = {.host = flags.host.value_or("127.0.0.1"),
                 .allowed_hosts = flags.allowed_hosts,
                 .api_key = flags.api_key.value_or(environment_value({"SLIPWAY_API_KEY"}).value_or("")),
                 .require_keys = flags.require_keys},
      .port = static_cast<std::uint16_t>(flags.port.value_or(8080))};
  PlatformOptions& platform = options.platform;
  platform.home = slipway_home();
  platform.store = flags.store;
  platform.deployer = flags.deployer.value_or(platform.deployer);
  platform.cluster = cluster_options(flags);
  platform.engine = flags.engine.value_or(platform.engine);
  platform.default_reward = flags.default_reward;
  platform.safety_judge = flags.safety_judge.value_or(platform.safety_judge);
  platform.safety_samples = flags.safety_samples.value_or(platform.safety_samples);
  platform.safety_prompts = flags.safety_prompts;
  platform.threads = flags.threads.value_or(available_cores());
  platform.profile = !flags.no_profile;
  for (const std::string& folder : flags.allowed_folders) {
    if (!is_folder(folder)) throw Error{Kind::bad_input, "--allow-folder: '{}' is not a folder", folder};
    platform.source_folders.push_back(resolved(folder));
  }
  check_options(options);
  return options;
}

std::vector<std::string> platform_arguments(PlatformFlags flags) {
  flags.api_key.reset();
  Command described;
  add_platform_flags(described, flags);
  std::vector<std::string> words;
  for (const Command::Parameter& parameter : described.parameters()) {
    const std::string name = parameter.name.substr(0, parameter.name.find(' '));
    std::visit([&](const auto* value) { spell_flag(name, *value, words); }, parameter.variable);
  }
  return words;
}

}  // namespace slipway
