#include "release/platform_options.h"

#include <nlohmann/json.hpp>

#include "arena/chat_model.h"
#include "arena/prompts.h"
#include "base/error_context.h"
#include "base/folder.h"
#include "chat/engine_choice.h"
#include "release/artifact_store.h"
#include "release/deployer.h"

namespace slipway {

void check_options(const PlatformOptions& options) {
  make_deployer(options.deployer, options.cluster, "");
  if (options.deployer != "local" && !is_in_s3(options.store.value_or(""))) {
    throw Error{Kind::bad_input, "--deployer {} needs --store s3://BUCKET/PREFIX, where its replicas fetch their model",
                options.deployer};
  }
  if (options.store) within("--store", [&] { check_store(*options.store); });
  within("--engine", [&] { check_engine_name(options.engine); });
  if (is_judge_url(options.safety_judge)) within("--safety-judge", [&] { check_judge_url(options.safety_judge); });
  if (options.safety_samples == 0) throw Error{Kind::bad_input, "--safety-samples must be at least 1"};
  if (options.safety_prompts) read_prompts_file(*options.safety_prompts);
  for (const std::filesystem::path& folder : options.source_folders) {
    if (!is_folder(folder)) throw Error{Kind::bad_input, "{}: is not a folder", folder};
  }
}

void check_submission(const Submission& submission, const PlatformOptions& options) {
  read_submission(submission_json(submission), "the submission",
                  {.has_default_reward = options.default_reward.has_value()});
}

}  // namespace slipway
