#include "cli/submission_flags.h"

#include <nlohmann/json.hpp>

#include <map>

#include "base/byte_source.h"
#include "base/folder.h"
#include "base/strings.h"
#include "cli/source_flags.h"
#include "convert/run.h"

namespace slipway {
namespace {

bool is_submission_file(const std::filesystem::path& path) {
  const std::string ending = ascii_lowered(path.extension().native());
  if (is_folder(path) || !entry_exists(path)) return false;
  // The index of a sharded model is JSON too.
  if (ending == ".json") {
    return !path.filename().native().contains(".index.") && !read_all(*open_file(path)).contains(R"("weight_map")");
  }
  return ending == ".yaml" || ending == ".yml" || ending == ".txt";
}

void lay_flags_over(const SubmissionFlags& flags, Json& document) {
  const SourceOptions& source = flags.source_options;
  if (!flags.name.empty()) document["model_name"] = flags.name;
  if (source.step) document["step"] = *source.step;
  if (source.master_weights) document["master_weights"] = true;
  if (source.lora) document["lora"] = *source.lora;
  if (!source.average.empty()) document["average"] = source.average;
  if (flags.target) document["target"] = *flags.target;
  if (flags.limits.max_kl) document["gates"]["max_kl"] = *flags.limits.max_kl;
  if (flags.limits.max_size) document["max_size"] = *flags.limits.max_size;
  if (flags.replicas) document["replicas"] = *flags.replicas;
}

/// A forgotten --step should not use up a release's id.
void require_step_of_local_runs(const Submission& submission) {
  const SourceOptions& options = submission.source_options;
  const auto require_choice = [](const std::string& source, bool takes_step) {
    if (is_folder(source)) choose_checkpoint(find_source(source), {.takes_step = takes_step});
  };
  const bool source_takes_step = is_folder(submission.source) && is_run(find_source(submission.source));
  if (!options.step) require_choice(submission.source, true);
  if (options.lora && (source_takes_step || !options.step)) require_choice(*options.lora, !source_takes_step);
  for (const std::string& other : options.average) require_choice(other, false);
}

std::string flag_of_field(const std::string& field) {
  static const std::map<std::string, std::string> unlike{{"model_repo", "SOURCE"},
                                                         {"model_name", "--name"},
                                                         {"target", "--to"},
                                                         {"gates.max_kl", "--max-kl"},
                                                         {"max_size", "--max-size"}};
  return unlike.contains(field) ? unlike.at(field) : "--" + field;
}

}  // namespace

void add_submission_flags(Command& command, SubmissionFlags& flags) {
  command.add("SOURCE", &flags.source,
              "A submission in YAML or JSON; or a model's, adapter's or training run's folder, a weights file, a Hub "
              "name or s3://...");
  command.add("--name NAME", &flags.name, "What the model is called (default: from its folder, file or Hub name)");
  add_source_flags(command, flags.source_options);
  command.add("--to TARGET", &flags.target,
              "safetensors, bnb-int8, bnb-nf4, fp8 or a gguf: type, as in `slipway convert` (default: gguf:q8_0)");
  add_limit_flags(command, flags.limits);
  command.add("--replicas N", &flags.replicas, "Servers to run (default: 1)", 1, max_replicas);
}

Submission read_submission(const SubmissionFlags& flags, const std::optional<std::string>& engine, bool needs_record) {
  Json document = is_submission_file(flags.source)
                      ? submission_json(read_submission_file(flags.source))
                      : Json{{"model_repo", flags.source}, {"model_name", default_model_name(flags.source)}};
  lay_flags_over(flags, document);
  if (engine) document["engine"] = *engine;
  try {
    Submission submission = read_submission(
        document, "the command line", {.base = std::filesystem::current_path(), .allows_missing_paths = needs_record});
    if (!needs_record) require_step_of_local_runs(submission);
    return submission;
  } catch (const SubmissionError& error) {
    std::string lines;
    for (const auto& [field, message] : error.problems()) {
      lines += fmt::format("{}{}: {}", lines.empty() ? "" : "\n  ", flag_of_field(field), message);
    }
    throw Error{Kind::bad_input, "{}", lines};
  }
}

Json with_sources_as_typed(Json record, const SubmissionFlags& flags) {
  const SourceOptions& source = flags.source_options;
  if (!is_submission_file(flags.source)) record["model_repo"] = flags.source;
  if (source.lora) record["lora"] = *source.lora;
  if (!source.average.empty()) record["average"] = source.average;
  return record;
}

}  // namespace slipway
