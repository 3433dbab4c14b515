#include "jobs/convert.h"

#include <nlohmann/json.hpp>

#include <utility>

#include "base/error.h"
#include "convert/artifact.h"
#include "convert/plan.h"

namespace slipway {
namespace {

void stage_receipt(StagedOutput& staged, const std::string& name, const Receipt& receipt) {
  File file = staged.create(name);
  write_receipt(receipt, [&](std::string_view text) { file.write_at(file.size(), std::as_bytes(std::span{text})); });
}

ConversionPlan plan_chosen_type(const Checkpoint& source, const std::filesystem::path& out,
                                const ConvertOptions& options) {
  const TypeChoice choice = choose_type(source, options.target, options.limits, options.threads);
  if (options.on_choice) options.on_choice(choice);
  const TypeCandidate* chosen = choice.chosen();
  if (chosen == nullptr) throw Error{Kind::check_failed, "{}: {}", source.origin, why_nothing_fits(choice)};
  ConversionPlan plan = plan_conversion(source, chosen->target, parse_destination(out));
  plan.receipt.choice = std::make_shared<Json>(choice_json(choice));
  plan.receipt.verification = std::make_shared<Json>(verification_json(*chosen->verification));
  if (!chosen->verification->passed) {
    plan.receipt.notes.push_back(fmt::format("The most faithful type within the size still fails verification: {}.",
                                             chosen->verification->failure));
  }
  return plan;
}

}  // namespace

void check_options(const std::filesystem::path& out, const ConvertOptions& options) {
  check_destination(parse_destination(out), options.target);
  check_limits(options.target, options.limits);
  if (options.verify && options.dry_run) throw Error{Kind::bad_input, "--dry-run writes nothing for --verify to check"};
  if (options.verify) check_options(*options.verify);
}

Receipt convert(const Checkpoint& source, const std::filesystem::path& out, const ConvertOptions& options) {
  check_options(out, options);
  const Destination destination = parse_destination(out);
  if (!options.dry_run) StagedOutput::recover(destination.folder, destination.scope);
  const std::set<std::string> superseded = superseded_files(destination, source, options.force);
  ConversionPlan plan = needs_choice(options.target) ? plan_chosen_type(source, out, options)
                                                     : plan_conversion(source, options.target, destination);
  if (options.dry_run) return std::move(plan.receipt);
  if (options.verify) check_options(source, *options.verify);

  StagedOutput staged{destination.folder, destination.scope, superseded};
  const std::string entry_name = plan.entry_name;
  Receipt receipt = write_plan(std::move(plan), staged, options.threads);
  if (options.verify) {
    const Checkpoint artifact = open_artifact(staged.staged_path(entry_name));
    const Verification verification = verify(source, artifact, *options.verify);
    if (!verification.passed) throw Error{Kind::check_failed, "{}: not written: {}", out, summarize(verification)};
    log_line(summarize(verification));
    receipt.verification = std::make_shared<Json>(verification_json(verification));
  }
  stage_receipt(staged, destination.receipt_name, receipt);
  // With --force, the model that another run has written meanwhile goes too.
  staged.commit([&] { return options.force ? superseded_files(destination, source, true) : superseded; });
  return receipt;
}

void record_verification(const std::filesystem::path& out, const Verification& verification) {
  const Destination destination = parse_destination(out);
  Json receipt = read_receipt(destination.folder / destination.receipt_name);
  receipt["verification"] = verification_json(verification);
  StagedOutput staged{destination.folder, StagedOutput::Scope::files, {destination.receipt_name}};
  const std::string text = dump_json(receipt, 2) + '\n';
  staged.create(destination.receipt_name).write_at(0, std::as_bytes(std::span{text}));
  staged.commit();
}

}  // namespace slipway
