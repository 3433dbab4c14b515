#include "release/cluster.h"

#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <regex>
#include <set>
#include <string>
#include <vector>

#include "base/error.h"
#include "release/kserve_manifest.h"
#include "release/nomad_job.h"

namespace slipway {
namespace {

TEST(Cluster, NamesAreShortDnsLabelsThatDiffer) {
  const std::string long_name(80, 'x');
  const std::vector<std::string> ids{"a_b-v1", "a.b-v1", "A-b-v1", "9-v1", "é", long_name + "-v1", long_name + "-v2"};
  const std::regex label{"[a-z][-a-z0-9]{0,30}[a-z0-9]"};
  std::set<std::string> names;
  for (const std::string& id : ids) names.insert({cluster_name("one", id), cluster_name("two", id)});
  EXPECT_EQ(names.size(), 2 * ids.size());
  for (const std::string& name : names) EXPECT_TRUE(std::regex_match(name, label)) << name;
}

TEST(Cluster, AConfigHoldsNothingThatCouldBeInterpolated) {
  const Json config{{"formatter", {{"memory_template", "${A} $(B) \\$ %{ if } {{{{ .Name }} e\u0301 \x7f"}}}};
  const std::vector<std::string> arguments = cluster_serve_arguments({.config = dump_json(config)}, 3);
  EXPECT_TRUE(std::ranges::contains(arguments, "--threads=3"));
  const std::string text = arguments.back().substr(arguments.back().find('{'));
  EXPECT_EQ(parse_json(text, "the argument"), config);
  for (const char* sign : {"$", "%", "{{", "\u0301", "\x7f"}) EXPECT_FALSE(text.contains(sign)) << text;
}

TEST(Cluster, AnEnginesPasswordGoesIntoNoManifest) {
  Deployment deployment{.id = "a", .artifact = "s3://b/a", .engine = "https://me:word@engine.test/v1"};
  EXPECT_THROW(kserve_manifest(deployment, {}, "p"), Error);
  EXPECT_THROW(nomad_job(deployment, {}, "p", "default"), Error);
  deployment.engine = "https://engine.test/@team/v1";
  EXPECT_TRUE(kserve_manifest(deployment, {}, "p").contains(deployment.engine));
}

TEST(Cluster, AnAddressThatNomadWouldInterpolateIsRefused) {
  for (const char* engine : {"http://engine.test/${AWS_SECRET_ACCESS_KEY}", "http://engine.test/%{ if }"}) {
    EXPECT_THROW(nomad_job({.id = "a", .artifact = "s3://b/a", .engine = engine}, {}, "p", "default"), Error);
  }
}

}  // namespace
}  // namespace slipway
