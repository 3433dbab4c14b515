#include "release/nomad_job.h"

#include <nlohmann/json.hpp>

#include <initializer_list>
#include <vector>

#include "base/environment.h"
#include "base/error.h"
#include "base/field.h"
#include "base/subprocess.h"

namespace slipway {
namespace {

constexpr std::int64_t nomad_second = 1'000'000'000;
constexpr std::size_t nomad_mhz_per_core = 1000;

void pass_on_variables(std::initializer_list<const char*> names, Json& variables) {
  for (const char* name : names) {
    if (const auto value = environment_value({name})) variables[name] = *value;
  }
}

Json nomad_driver_config(const Deployment& deployment, const ClusterOptions& options, std::size_t threads) {
  std::vector<std::string> arguments = cluster_serve_arguments(deployment, threads);
  for (const std::string& argument : arguments) {
    if (!argument.contains("${") && !argument.contains("%{")) continue;
    throw Error{Kind::bad_input, "Nomad would take part of {} for a variable; choose another", json_quoted(argument)};
  }
  arguments.emplace_back(options.image ? "--host=0.0.0.0" : "--host=${NOMAD_IP_http}");
  arguments.emplace_back("--port=${NOMAD_PORT_http}");
  if (!options.image) return {{"command", options.program.value_or(own_program())}, {"args", arguments}};
  return {{"image", *options.image},
          {"entrypoint", Json::array({options.program.value_or("slipway")})},
          {"args", arguments},
          {"ports", Json::array({"http"})}};
}

Json nomad_resources(const ReplicaResources& wanted, const ClusterOptions& options) {
  Json resources{{"MemoryMB", wanted.memory_mib}};
  if (options.cores) {
    resources["Cores"] = wanted.cores;
  } else {
    resources["CPU"] = wanted.cores * nomad_mhz_per_core;
  }
  if (wanted.gpus > 0) resources["Devices"] = Json::array({{{"Name", "gpu"}, {"Count", wanted.gpus}}});
  return resources;
}

Json nomad_service(const std::string& name, std::int64_t ready_limit) {
  // A replica that has hung for half a minute is restarted.
  const Json check{{"Name", "health"},
                   {"Type", "http"},
                   {"Path", "/health"},
                   {"Interval", 3 * nomad_second},
                   {"Timeout", 3 * nomad_second},
                   {"CheckRestart", {{"Limit", 10}, {"Grace", ready_limit}}}};
  return {{"Name", name}, {"Provider", "nomad"}, {"PortLabel", "http"}, {"Checks", Json::array({check})}};
}

Json nomad_secrets_template(const std::string& name, const ClusterOptions& options) {
  const auto lines_of = [](const std::string& path) {
    return "{{ with nomadVar " + json_quoted(path) +
           " }}{{ range .Tuples }}{{ .K }}={{ .V | toJSON }}\n{{ end }}{{ end }}";
  };
  return {{"EmbeddedTmpl", options.store_secret.transform(lines_of).value_or("") + lines_of(nomad_variable_path(name))},
          {"DestPath", "secrets/environment"},
          {"Perms", "0600"},
          {"Envvars", true},
          {"ChangeMode", "noop"}};
}

}  // namespace

std::string nomad_variable_path(std::string_view job) { return fmt::format("nomad/jobs/{}", job); }

Json nomad_secrets(const Deployment& deployment, const ClusterOptions& options) {
  Json secrets{{"SLIPWAY_API_KEY", deployment.api_key}};
  if (deployment.engine.starts_with("http")) pass_on_variables({"SLIPWAY_ENGINE_API_KEY"}, secrets);
  if (!options.store_secret) {
    pass_on_variables({"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"}, secrets);
  }
  return secrets;
}

Json nomad_job(const Deployment& deployment, const ClusterOptions& options, const std::string& platform_id,
               const std::string& name_space) {
  require_fit_for_cluster(deployment);
  const std::string name = cluster_name(platform_id, deployment.id);
  const ReplicaResources resources = replica_resources(deployment, options);
  const std::int64_t ready_limit = static_cast<std::int64_t>(options.ready_limit_s()) * nomad_second;
  Json environment{{"SLIPWAY_HOME", "${NOMAD_ALLOC_DIR}/data"}};
  pass_on_variables(
      {"AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "AWS_REGION", "AWS_DEFAULT_REGION", "AWS_EC2_METADATA_DISABLED"},
      environment);

  const Json task{{"Name", nomad_task},
                  {"Driver", options.image ? "docker" : "raw_exec"},
                  {"Config", nomad_driver_config(deployment, options, resources.cores)},
                  {"Env", environment},
                  {"Templates", Json::array({nomad_secrets_template(name, options)})},
                  {"Services", Json::array({nomad_service(name, ready_limit)})},
                  {"Resources", nomad_resources(resources, options)},
                  {"LogConfig", {{"MaxFiles", 2}, {"MaxFileSizeMB", 10}}},
                  // Time for the router to see that it has left the service.
                  {"ShutdownDelay", nomad_second},
                  {"KillSignal", "SIGTERM"},
                  {"KillTimeout", replica_stop_grace_s * nomad_second}};
  const Json network{{"DynamicPorts", Json::array({{{"Label", "http"}}})}};
  const Json group{
      {"Name", nomad_task},
      {"Count", deployment.replicas},
      {"Networks", Json::array({network})},
      {"EphemeralDisk", {{"SizeMB", resources.disk_mib}}},
      {"RestartPolicy", {{"Attempts", 2}, {"Interval", 300 * nomad_second}, {"Delay", nomad_second}, {"Mode", "fail"}}},
      {"ReschedulePolicy",
       {{"Unlimited", true},
        {"Delay", 5 * nomad_second},
        {"DelayFunction", "exponential"},
        {"MaxDelay", 60 * nomad_second}}},
      // Nomad's own deadlines come after the platform's.
      {"Update",
       {{"MaxParallel", 1},
        {"MinHealthyTime", nomad_second},
        {"HealthyDeadline", ready_limit + 30 * nomad_second},
        {"ProgressDeadline", ready_limit + 60 * nomad_second}}},
      {"Tasks", Json::array({task})}};
  return {{"ID", name},
          {"Name", name},
          {"Namespace", name_space},
          {"Type", "service"},
          {"Datacenters", Json::array({"*"})},
          {"Meta", {{"slipway_platform", platform_id}, {"slipway_release", deployment.id}}},
          {"TaskGroups", Json::array({group})}};
}

}  // namespace slipway
