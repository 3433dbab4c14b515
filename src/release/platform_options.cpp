#include "release/platform_options.h"

#include <nlohmann/json.hpp>

#include "base/byte_source.h"
#include "base/error_context.h"
#include "base/folder.h"
#include "release/artifact_store.h"
#include "release/artifacts.h"
#include "release/deployer.h"

namespace slipway {

void check_options(const PlatformOptions& options) {
  make_deployer(options.deployer, options.cluster, "");
  if (options.deployer != "local" && !is_in_s3(options.store.value_or(""))) {
    throw Error{Kind::bad_input, "--deployer {} needs --store s3://BUCKET/PREFIX, where its replicas fetch their model",
                options.deployer};
  }
  if (options.store) within("--store", [&] { check_store(*options.store); });
  const std::string& engine = options.engine;
  if (engine != "builtin" && engine != "llama-server" && !engine.starts_with("http://") &&
      !engine.starts_with("https://")) {
    throw Error{Kind::bad_input, "--engine must be builtin, llama-server or a URL, not '{}'", engine};
  }
  if (options.safety_samples == 0) throw Error{Kind::bad_input, "--safety-samples must be at least 1"};
  if (options.safety_prompts) open_file(*options.safety_prompts);
  for (const std::filesystem::path& folder : options.source_folders) {
    if (!is_folder(folder)) throw Error{Kind::bad_input, "{}: is not a folder", folder};
  }
}

FieldProblem no_default_reward() {
  return {"reward_repo", "is 'default', but the platform was started without --default-reward"};
}

void check_submission(const Submission& submission, const PlatformOptions& options) {
  std::vector<FieldProblem> problems;
  try {
    read_submission(submission_json(submission), "the submission");
  } catch (const SubmissionError& error) {
    problems = error.problems();
  }
  if (submission.reward == "default" && !options.default_reward) {
    problems.push_back(no_default_reward());
  }
  for (const auto& [name, target] : submission.variants) {
    if (is_reserved_name(name)) problems.push_back({"variants." + name, "is a folder of the model itself"});
  }
  if (!problems.empty()) throw SubmissionError{"the submission", std::move(problems)};
}

}  // namespace slipway
