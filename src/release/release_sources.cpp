#include "release/release_sources.h"

#include <nlohmann/json.hpp>

#include <utility>

#include "base/error_context.h"
#include "base/folder.h"
#include "base/progress.h"
#include "convert/run.h"
#include "model/classifier_model.h"
#include "model/config.h"
#include "model/model.h"
#include "release/source_digest.h"
#include "store/source_fence.h"
#include "text/chat_template.h"
#include "text/tokenizer.h"

namespace slipway {
namespace {

std::size_t parameters_of(const Model& model) {
  std::size_t count = 0;
  for (const auto& [role, parameters] : model.parameters) {
    count += parameters.weight.values() + (parameters.bias ? parameters.bias->values() : 0);
  }
  return count;
}

/// A model that cannot be released should not cost a download of its weights.
void check_before_download(const std::string& source) {
  if (entry_exists(source)) return;
  const Checkpoint preview = open_checkpoint(source, Fetch::side_files);
  if (preview.config) within(source + ": config.json", [&] { return read_config(*preview.config); });
  if (has_tokenizer(preview.files)) Tokenizer::load(preview);
  ChatTemplate::load(preview.files);
}

/// The number that "latest" stands for now, since training may go on.
std::optional<std::string> pinned_step(const Submission& submission) {
  const SourceOptions& options = submission.source_options;
  if (options.step != "latest") return options.step;
  SourcePlace run = find_source(submission.source);
  const bool is_of_adapter = options.lora && !is_run(run);
  if (is_of_adapter) run = find_source(*options.lora);
  if (!is_run(run)) return options.step;
  const SourcePlace chosen = choose_checkpoint(run, {options.step, options.master_weights && !is_of_adapter});
  const std::optional<std::uint64_t> step = step_of(chosen.folder->name());
  return step ? std::optional{std::to_string(*step)} : options.step;
}

}  // namespace

Json servable_model_facts(const Checkpoint& checkpoint) {
  const Model model = bind_model(checkpoint);
  Tokenizer::load(checkpoint);  // Not every target needs one, but the server does.
  return {{"model_architecture", model.spec.architecture},
          {"model_num_parameters", parameters_of(model)},
          {"context_length", model.spec.context_length},
          {"chats", ChatTemplate::load(checkpoint.files).has_value()}};
}

ReleaseSources::ReleaseSources(Catalog& catalog, std::string id, std::size_t threads)
    : catalog_{catalog}, id_{std::move(id)}, threads_{threads}, submission_{catalog.submission(id_)} {}

void ReleaseSources::fetch() {
  SourceOptions options = submission_.source_options;
  {
    const SourceFence fence{catalog_.source_folders(id_)};
    check_before_download(submission_.source);
    options.step = pinned_step(submission_);
  }
  Checkpoint checkpoint = open_model(options);
  Json facts = servable_model_facts(checkpoint);
  log_info("  {}, {} parameters", facts["model_architecture"].get<std::string>(),
           format_count(facts["model_num_parameters"].get<std::size_t>()));
  if (submission_.chat.formatter) facts["chats"] = true;
  facts["source_step"] = options.step;
  catalog_.note(id_, facts);
  if (submission_.reward) {
    reward_ = with_digest(within("reward_repo", [this] { return open_reward(); }));
    catalog_.note(id_, {{"reward_digest", reward_->digest}});
  }
  model_ = with_digest(std::move(checkpoint));
  catalog_.note(id_, {{"source_digest", model_->digest}});
}

const ReleaseSources::Source& ReleaseSources::model() {
  if (!model_) {
    SourceOptions options = submission_.source_options;
    if (const Json step = catalog_.facts(id_).at("source_step"); step.is_string())
      options.step = step.get<std::string>();
    model_ = unchanged(open_model(options), "source_digest");
  }
  return *model_;
}

const ReleaseSources::Source& ReleaseSources::reward() {
  if (!reward_) reward_ = unchanged(open_reward(), "reward_digest");
  return *reward_;
}

Checkpoint ReleaseSources::open_model(const SourceOptions& options) {
  const SourceFence fence{catalog_.source_folders(id_)};
  return open_source(submission_.source, options);
}

Checkpoint ReleaseSources::open_reward() {
  // The default is the operator's choice, not the submitter's.
  const SourceFence fence{submission_.reward == "default" ? SourceFolders{} : catalog_.source_folders(id_)};
  Checkpoint checkpoint = open_checkpoint(catalog_.facts(id_).at("reward_model").get<std::string>());
  bind_classifier(checkpoint);
  return checkpoint;
}

ReleaseSources::Source ReleaseSources::with_digest(Checkpoint checkpoint) const {
  std::string digest = checkpoint_digest(checkpoint, threads_);
  return {std::move(checkpoint), std::move(digest)};
}

ReleaseSources::Source ReleaseSources::unchanged(Checkpoint checkpoint, const char* noted_as) {
  Source source = with_digest(std::move(checkpoint));
  if (catalog_.facts(id_).at(noted_as) != source.digest) {
    throw Error{Kind::bad_input, "{}: has changed since {} was made from it; submit it again as a new release",
                source.checkpoint.origin, id_};
  }
  return source;
}

}  // namespace slipway
