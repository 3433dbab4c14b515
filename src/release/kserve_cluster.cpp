#include "release/kserve_cluster.h"

#include <string_view>
#include <utility>

#include "base/error.h"
#include "release/kserve_manifest.h"
#include "release/kubectl.h"

namespace slipway {
namespace {

constexpr const char* kserve_resource = "inferenceservices.serving.kserve.io";

std::string ask_kserve_cluster(const KserveCluster& cluster, std::vector<std::string> arguments,
                               const std::string& input = {}) {
  try {
    return run_kubectl({std::move(arguments), cluster.name_space, input, cluster.throw_if_cancelled});
  } catch (const Error& error) {
    if (!std::string_view{error.what()}.contains("doesn't have a resource type")) throw;
    throw error.within("KServe is not installed in this cluster");
  }
}

std::vector<Field> list_own_objects(const KserveCluster& cluster, const std::string& resource) {
  const std::string selector = fmt::format("--selector={}={}", kserve_platform_label, cluster.platform_id);
  return Field::parse(resource, ask_kserve_cluster(cluster, {"get", resource, selector, "--output=json"}))["items"]
      .items();
}

}  // namespace

Field KserveCluster::service(const std::string& name) const {
  const std::string text =
      ask_kserve_cluster(*this, {"get", kserve_resource, name, "--ignore-not-found", "--output=json"});
  return text.empty() ? Field{name, nullptr} : Field::parse(name, text);
}

std::vector<std::string> KserveCluster::deployment_ids() const {
  std::vector<std::string> ids;
  for (const Field& found : list_own_objects(*this, kserve_resource)) {
    if (const Field id = found["metadata"]["annotations"][kserve_id_annotation]) ids.push_back(id.text());
  }
  return ids;
}

std::map<std::string, std::vector<Field>> KserveCluster::pods() const {
  std::map<std::string, std::vector<Field>> found;
  for (const Field& pod : list_own_objects(*this, "pods")) {
    if (const Field name = pod["metadata"]["labels"]["serving.kserve.io/inferenceservice"]) {
      found[name.text()].push_back(pod);
    }
  }
  return found;
}

void KserveCluster::apply(const std::string& manifest) const {
  // On the server's side, no annotation gets a copy of a secret.
  ask_kserve_cluster(
      *this,
      {"apply", "--server-side", "--field-manager=slipway", "--force-conflicts", "--validate=strict", "--filename=-"},
      manifest);
}

void KserveCluster::remove(const std::string& name) const {
  // The key goes first, since a later run finds what is left by its service.
  ask_kserve_cluster(*this, {"delete", "secret/" + kserve_key_secret_name(name),
                             fmt::format("{}/{}", kserve_resource, name), "--ignore-not-found", "--wait=false"});
}

}  // namespace slipway
