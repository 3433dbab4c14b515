#include <gtest/gtest.h>
#include <yaml-cpp/yaml.h>

#include <string>
#include <vector>

#include "release/kserve_manifest.h"
#include "release/kserve_status.h"
#include "release/kubectl.h"

namespace slipway {
namespace {

KserveStatus kserve_status_of(const std::string& service, const std::vector<std::string>& pods = {}) {
  std::vector<Field> fields;
  fields.reserve(pods.size());
  for (const std::string& pod : pods) fields.push_back(Field::parse("pod", pod));
  return read_kserve_status(Field::parse("service", service), fields);
}

YAML::Node kserve_container_for(const Deployment& deployment, const ClusterOptions& options) {
  return YAML::Load(kserve_manifest(deployment, options, "p"))["spec"]["predictor"]["containers"][0];
}

TEST(Kserve, RoutesOnlyToPodsThatAreReadyAndStay) {
  const std::string ready = R"("status": {"podIP": "fd00::1", "conditions": [{"type": "Ready", "status": "True"}]}})";
  const KserveStatus status = kserve_status_of(
      "{}",
      {"{" + ready, R"({"metadata": {"deletionTimestamp": "now"}, )" + ready, R"({"status": {"podIP": "fd00::2"}})"});
  EXPECT_EQ(status.pods, 2U);
  EXPECT_EQ(status.pod_urls, std::vector<std::string>{"http://[fd00::1]:8080"});
  EXPECT_EQ(status.reason, "it has no status; is KServe's controller running?");
}

TEST(Kserve, GivesUpOnAnInvalidSpecButWaitsForAnImage) {
  const KserveStatus invalid = kserve_status_of(R"({"status": {"modelStatus": {"transitionStatus": "InvalidSpec",
      "lastFailureInfo": {"reason": "InvalidPredictorSpec", "message": "why"}}}})");
  EXPECT_TRUE(invalid.is_hopeless);
  EXPECT_EQ(invalid.reason, "InvalidPredictorSpec: why");

  const std::string pod =
      R"({"status": {"containerStatuses": [{"state": {"waiting": {"reason": "ImagePullBackOff"}}}]}})";
  const KserveStatus pulling = kserve_status_of(R"({"status": {}})", {pod, pod});
  EXPECT_FALSE(pulling.is_hopeless);
  EXPECT_EQ(pulling.reason, "ImagePullBackOff");
}

TEST(Kserve, KeepsTheEndOfACrashLog) {
  const KserveStatus status = kserve_status_of(
      R"({"status": {}})",
      {R"({"status": {"containerStatuses": [{"name": "c", "state": {"terminated": {"exitCode": 3, "message": ")" +
       std::string(2000, '.') + R"(the cause\n"}}}]}})"});
  EXPECT_TRUE(status.reason.ends_with("the cause)")) << status.reason;
  EXPECT_FALSE(status.is_hopeless);
}

TEST(Kserve, AsksForMoreMemoryThanTheWeightsTake) {
  const YAML::Node container =
      kserve_container_for({.id = "a", .artifact = "s3://b/a", .artifact_bytes = 8ULL << 30U}, {});
  EXPECT_GT(std::stoi(container["resources"]["limits"]["memory"].Scalar()), 8192);
  EXPECT_GT(std::stoi(container["resources"]["requests"]["ephemeral-storage"].Scalar()), 8192);
  EXPECT_FALSE(container["resources"]["limits"]["nvidia.com/gpu"]);
}

TEST(Kserve, PutsLlamaServersLayersOnTheGpus) {
  const YAML::Node container =
      kserve_container_for({.id = "a", .artifact = "s3://b/a", .engine = "llama-server"}, {.gpus = 2});
  EXPECT_EQ(container["resources"]["limits"]["nvidia.com/gpu"].Scalar(), "2");
  EXPECT_TRUE(YAML::Dump(container["args"]).contains("--engine=llama-server"));
  EXPECT_TRUE(YAML::Dump(container["env"]).contains("LLAMA_ARG_N_GPU_LAYERS"));
}

TEST(Kserve, KeepsAKubeletFromExpandingAnArgument) {
  const YAML::Node container = kserve_container_for({.id = "a", .artifact = "s3://b/$(SLIPWAY_API_KEY)"}, {});
  EXPECT_EQ(container["args"][1].Scalar(), "s3://b/$$(SLIPWAY_API_KEY)");
}

TEST(Kubectl, ComplaintLeavesOutItsLog) {
  EXPECT_EQ(kubectl_complaint("E0102 03:04:05.6 1 memcache.go:265] noise\nWarning: old\nerror: one\ntwo\n"),
            "error: one two");
}

}  // namespace
}  // namespace slipway
