#include "release/kserve_manifest.h"

#include <nlohmann/json.hpp>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "base/base64.h"
#include "base/error.h"
#include "base/json.h"

namespace slipway {
namespace {

constexpr const char* pod_home = "/var/lib/slipway";
constexpr const char* pod_model_folder = "/var/lib/slipway/model";
constexpr int vllm_port = 8000;
/// For Python, PyTorch and CUDA.
constexpr std::uint64_t vllm_overhead_mib = 8192;
/// A Service sends requests for a moment after a pod was told to stop.
constexpr int pod_stop_delay_s = 5;

void emit_manifest_yaml(YAML::Emitter& out, const Json& value) {
  if (value.is_object()) {
    out << YAML::BeginMap;
    for (const auto& member : value.items()) {
      out << YAML::Key << member.key() << YAML::Value;
      emit_manifest_yaml(out, member.value());
    }
    out << YAML::EndMap;
  } else if (value.is_array()) {
    out << YAML::BeginSeq;
    for (const Json& item : value) emit_manifest_yaml(out, item);
    out << YAML::EndSeq;
  } else if (value.is_string()) {
    // Bare, "no" and "1e3" would not be text.
    out << YAML::DoubleQuoted << value.get<std::string>();
  } else {
    out << value.dump();
  }
}

/// Kubernetes replaces $(NAME) in an argument with that variable, which may be a credential, and $$ with $.
Json literal_arguments(const std::vector<std::string>& arguments) {
  Json literal = Json::array();
  for (const std::string& argument : arguments) {
    std::string escaped;
    for (const char letter : argument) escaped.append(letter == '$' ? 2 : 1, letter);
    literal.push_back(escaped);
  }
  return literal;
}

Json owner_labels(std::string_view platform_id) {
  return {{"app.kubernetes.io/managed-by", "slipway"}, {kserve_platform_label, platform_id}};
}

Json pod_variable(std::string_view name, std::string_view value) { return {{"name", name}, {"value", value}}; }
Json home_mount() { return {{"name", "home"}, {"mountPath", pod_home}}; }

/// Both limits are given, since KServe fills in small ones of its own.
Json container_resources(const ReplicaResources& needs) {
  Json limits{{"cpu", std::to_string(needs.cores)}, {"memory", fmt::format("{}Mi", needs.memory_mib)}};
  if (needs.gpus > 0) limits["nvidia.com/gpu"] = std::to_string(needs.gpus);
  Json requests = limits;
  if (needs.disk_mib > 0) requests["ephemeral-storage"] = fmt::format("{}Mi", needs.disk_mib);
  return {{"requests", requests}, {"limits", limits}};
}

Json slipway_container(std::string_view name, const std::vector<std::string>& arguments, const ReplicaResources& needs,
                       const ClusterOptions& options) {
  Json container{{"name", name},
                 {"image", options.image.value_or("slipway:" SLIPWAY_VERSION)},
                 {"command", literal_arguments({options.program.value_or("slipway")})},
                 {"args", literal_arguments(arguments)},
                 {"env", Json::array({pod_variable("SLIPWAY_HOME", pod_home)})}};
  if (options.store_secret) container["envFrom"][0]["secretRef"]["name"] = *options.store_secret;
  container["resources"] = container_resources(needs);
  container["volumeMounts"] = Json::array({home_mount()});
  container["securityContext"] = {{"runAsNonRoot", true},
                                  {"allowPrivilegeEscalation", false},
                                  {"capabilities", {{"drop", Json::array({"ALL"})}}},
                                  {"seccompProfile", {{"type", "RuntimeDefault"}}}};
  container["terminationMessagePolicy"] = "FallbackToLogsOnError";
  return container;
}

Json serving_container(const Deployment& deployment, const ReplicaResources& needs, const ClusterOptions& options,
                       std::string_view service) {
  std::vector<std::string> arguments = cluster_serve_arguments(deployment, needs.cores);
  arguments.insert(arguments.end(), {"--host=0.0.0.0", fmt::format("--port={}", kserve_replica_port)});
  Json container = slipway_container("kserve-container", arguments, needs, options);
  const Json key{{"name", kserve_key_secret_name(service)}, {"key", "key"}};
  container["env"].push_back({{"name", "SLIPWAY_API_KEY"}, {"valueFrom", {{"secretKeyRef", key}}}});
  if (deployment.engine == "llama-server" && needs.gpus > 0) {
    container["env"].push_back(pod_variable("LLAMA_ARG_N_GPU_LAYERS", "999"));
  }
  container["ports"][0] = {{"containerPort", kserve_replica_port}, {"protocol", "TCP"}};
  container["readinessProbe"] = {
      {"httpGet", {{"path", "/health"}, {"port", kserve_replica_port}}}, {"periodSeconds", 2}, {"timeoutSeconds", 5}};
  container["lifecycle"]["preStop"]["exec"]["command"] = Json::array({"sleep", std::to_string(pod_stop_delay_s)});
  return container;
}

/// A sidecar, so it is up before `serve` starts and outlasts its drain. Only its own pod can reach it.
Json vllm_container(const Deployment& deployment, const ReplicaResources& needs, const ClusterOptions& options) {
  const std::string probe =
      fmt::format("import urllib.request as web; web.urlopen('http://127.0.0.1:{}/health')", vllm_port);
  return {{"name", "vllm"},
          {"image", options.vllm_image},
          {"restartPolicy", "Always"},
          {"command", Json::array({"vllm"})},
          {"args", literal_arguments({"serve", pod_model_folder, "--served-model-name=" + deployment.id,
                                      "--host=127.0.0.1", fmt::format("--port={}", vllm_port),
                                      fmt::format("--tensor-parallel-size={}", std::max<std::size_t>(1, needs.gpus))})},
          {"env", Json::array({pod_variable("VLLM_NO_USAGE_STATS", "1")})},
          {"resources", container_resources(needs)},
          {"volumeMounts", Json::array({home_mount(), {{"name", "shared-memory"}, {"mountPath", "/dev/shm"}}})},
          {"startupProbe",
           {{"exec", {{"command", Json::array({"python3", "-c", probe})}}},
            {"periodSeconds", 5},
            {"timeoutSeconds", 5},
            {"failureThreshold", (options.ready_limit_s() / 5) + 1}}},
          {"terminationMessagePolicy", "FallbackToLogsOnError"}};
}

void add_vllm_containers(Json& predictor, Deployment deployment, const ClusterOptions& options,
                         std::string_view service) {
  if (deployment.target.starts_with("gguf")) {
    throw Error{Kind::bad_input, "vLLM is given safetensors, and {} is {}; ship it with --to safetensors",
                deployment.id, deployment.target};
  }
  ReplicaResources engine = replica_resources(deployment, options);
  engine.gpus = options.gpus.value_or(1);
  if (!options.memory_bytes) engine.memory_mib += vllm_overhead_mib;
  // `serve` holds a tokenizer and the reward model. The disk holds the cache, and the copy that vLLM reads.
  deployment.artifact_bytes = std::min<std::uint64_t>(deployment.artifact_bytes, 64U << 20U);
  ReplicaResources front = replica_resources(deployment, {.cores = deployment.reward ? engine.cores : 1});
  front.disk_mib = 2 * std::exchange(engine.disk_mib, 0);

  const std::vector<std::string> fetch{"pull", deployment.artifact, pod_model_folder, "--force"};
  predictor["initContainers"] =
      Json::array({slipway_container("fetch", fetch, front, options), vllm_container(deployment, engine, options)});
  deployment.engine = fmt::format("http://127.0.0.1:{}", vllm_port);
  predictor["containers"].push_back(serving_container(deployment, front, options, service));
  predictor["volumes"].push_back({{"name", "shared-memory"}, {"emptyDir", {{"medium", "Memory"}}}});
}

}  // namespace

std::string kserve_key_secret_name(std::string_view service) { return fmt::format("{}-key", service); }

std::string kserve_key_secret(const Deployment& deployment, std::string_view platform_id) {
  const std::string name = kserve_key_secret_name(cluster_name(platform_id, deployment.id));
  return dump_json({{"apiVersion", "v1"},
                    {"kind", "Secret"},
                    {"metadata", {{"name", name}, {"labels", owner_labels(platform_id)}}},
                    {"data", {{"key", base64_encode(std::as_bytes(std::span{deployment.api_key}))}}}});
}

std::string kserve_manifest(const Deployment& deployment, const ClusterOptions& options, std::string_view platform_id) {
  require_fit_for_cluster(deployment);
  const std::string name = cluster_name(platform_id, deployment.id);
  Json metadata{{"name", name}};
  if (options.name_space) metadata["namespace"] = *options.name_space;
  metadata["labels"] = owner_labels(platform_id);
  // Newer versions call this mode Standard, and take either name.
  metadata["annotations"] = {{"serving.kserve.io/deploymentMode", "RawDeployment"},
                             {kserve_id_annotation, deployment.id}};

  Json predictor{{"minReplicas", deployment.replicas},
                 {"maxReplicas", deployment.replicas},
                 {"terminationGracePeriodSeconds", pod_stop_delay_s + replica_stop_grace_s},
                 {"automountServiceAccountToken", false},
                 {"enableServiceLinks", false}};
  predictor["volumes"][0] = {{"name", "home"}, {"emptyDir", Json::object()}};
  if (options.vllm_image && deployment.engine == "builtin") {
    add_vllm_containers(predictor, deployment, options, name);
  } else {
    predictor["containers"][0] = serving_container(deployment, replica_resources(deployment, options), options, name);
  }

  YAML::Emitter out;
  // YAML forbids some characters, and folds others as line breaks.
  out.SetOutputCharset(YAML::EscapeNonAscii);
  emit_manifest_yaml(out, {{"apiVersion", "serving.kserve.io/v1beta1"},
                           {"kind", "InferenceService"},
                           {"metadata", metadata},
                           {"spec", {{"predictor", predictor}}}});
  return fmt::format("# The replicas take their API key from the field \"key\" of the Secret {}.\n{}\n",
                     kserve_key_secret_name(name), out.c_str());
}

}  // namespace slipway
