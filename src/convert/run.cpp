#include "convert/run.h"

#include <algorithm>
#include <ranges>

#include "base/error.h"
#include "base/progress.h"
#include "base/quoting.h"
#include "base/strings.h"
#include "convert/run_survey.h"
#include "convert/source_weights.h"

namespace slipway {
namespace {

struct Save {
  std::uint64_t step;
  std::string name;

  auto operator<=>(const Save&) const = default;
};

std::vector<Save> saves_of(const SourcePlace& place) {
  std::vector<Save> saves;
  if (!place.file.empty()) return saves;
  for (const std::string& name : place.folder->folders()) {
    if (const auto step = step_of(name)) saves.push_back({*step, name});
  }
  std::ranges::sort(saves);
  return saves;
}

std::string format_steps(std::span<const Save> saves) {
  std::vector<std::string> steps;
  for (const Save& save : saves) steps.push_back(std::to_string(save.step));
  return format_list(steps, 100);
}

SharedFolder latest_complete(const SourceFolder& run, std::span<const Save> saves, bool master_weights) {
  for (const Save& save : std::views::reverse(saves)) {
    SharedFolder folder = run.enter(save.name);
    const std::optional<std::string> problem = why_incomplete(folder, master_weights);
    if (!problem) {
      log_info("The latest complete checkpoint is {}", save.name);
      return folder;
    }
    log_info("Skipping {}, which is incomplete: {}", save.name, one_line(*problem, 1000));
  }
  throw Error{Kind::bad_input, "{}: none of its checkpoints is complete", run.address("")};
}

SharedFolder at_step(const SourceFolder& run, std::span<const Save> saves, const std::string& text) {
  const std::optional<std::uint64_t> step = parse_integer<std::uint64_t>(text);
  if (!step) throw Error{Kind::bad_input, "--step must be a whole number or 'latest', not {:?}", text};
  const auto found = std::ranges::equal_range(saves, *step, {}, &Save::step);
  if (found.empty()) {
    throw Error{Kind::not_found, "{} has no step {}; its steps are {}", run.address(""), *step, format_steps(saves)};
  }
  if (found.size() > 1) {
    throw Error{Kind::bad_input, "both {} and {} are step {}; give one of them as SOURCE", run.address(found[0].name),
                run.address(found[1].name), *step};
  }
  return run.enter(found.front().name);
}

}  // namespace

std::optional<std::uint64_t> step_of(std::string_view name) {
  for (const std::string_view prefix : {"checkpoint-", "checkpoint_step_"}) {
    if (name.starts_with(prefix)) return parse_integer<std::uint64_t>(name.substr(prefix.size()));
  }
  return std::nullopt;
}

bool is_run(const SourcePlace& place) { return !saves_of(place).empty(); }

std::vector<RunCheckpoint> list_run(const std::string& source) { return list_run(find_source(source)); }

std::vector<RunCheckpoint> list_run(const SourcePlace& place) {
  std::vector<RunCheckpoint> checkpoints;
  for (const Save& save : saves_of(place)) {
    checkpoints.push_back(survey_checkpoint(place.folder->enter(save.name), save.step));
  }
  return checkpoints;
}

SourcePlace choose_checkpoint(const SourcePlace& place, const StepChoice& choice) {
  const std::vector<Save> saves = saves_of(place);
  const SourceFolder& run = *place.folder;
  if (!choice.step) {
    if (saves.empty() || holds_weights(run)) return place;
    throw Error{Kind::bad_input,
                "{} is a training run with steps {}; {}, as in {}",
                place.address(),
                format_steps(saves),
                choice.takes_step ? "choose one with --step N or --step latest, or name it" : "name one",
                run.address(saves.back().name)};
  }
  if (saves.empty()) {
    throw Error{Kind::bad_input, "{} has no checkpoint-N or checkpoint_step_N folders for --step to choose from",
                place.address()};
  }
  if (*choice.step == "latest") return {latest_complete(run, saves, choice.master_weights)};
  return {at_step(run, saves, *choice.step)};
}

}  // namespace slipway
