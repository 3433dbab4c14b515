#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/wait.h"
#include "cli/release_actions.h"

namespace slipway {
namespace {

struct VariantFlags {
  ReleaseFlags release;
  std::string name;
  std::string target;
};

int build_variant(const VariantFlags& flags) {
  PlatformClient client = PlatformClient::connect();
  const std::string id = client.get(release_path(flags.release.id)).at("submission_id");
  LogFollower follower{client, id};
  follower.skip();
  Json record = client.post(release_path(id) + "/variants",
                            {{"name", flags.name}, {"target", flags.target}, {"force", flags.release.force}});
  const auto build_is = [&](const char* status) {
    const Json& build = record.at("variant_build");
    return build.is_object() && build.at("name") == flags.name && build.at("status") == status;
  };
  while (build_is("running")) {
    sleep_unless_interrupted(0.1);
    record = client.get(release_path(id));
    follower.catch_up();
  }
  if (flags.release.json) print_json(record);
  if (build_is("failed")) throw_recorded_error(record.at("variant_build"));
  const Json& place = record["variants"][flags.name]["artifact"];
  if (!place.is_string()) {
    throw Error{Kind::environment, "{0} has no variant {1} now; see `slipway logs {0}`", id, flags.name};
  }
  if (!flags.release.json)
    print_text(fmt::format("{} has the variant {} in {}\n", id, flags.name, place.get<std::string>()));
  return 0;
}

}  // namespace

void define_variant(Command& command) {
  auto& flags = command.state<VariantFlags>();
  command.summary = "Build, verify and store a further artifact of a release";
  add_release_flags(command, flags.release);
  command.add("NAME", &flags.name, "The variant's name, which is its folder under the release's");
  command.add("TARGET", &flags.target, "As for `slipway convert --to`");
  command.add("--force", &flags.release.force, "Replace a variant of that name");
  command.action = [&flags] { return build_variant(flags); };
}

}  // namespace slipway
