#include "jobs/convert.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "convert/artifact.h"
#include "convert/plan.h"

namespace slipway {
namespace {

void commit_with_receipt(StagedOutput& staged, const std::string& name, const Json& receipt) {
  const std::string text = dump_json(receipt, 2) + '\n';
  staged.create(name).write_at(0, std::as_bytes(std::span{text}));
  staged.commit();
}

}  // namespace

void check_options(const std::filesystem::path& out, const ConvertOptions& options) {
  check_destination(parse_destination(out), options.target);
  if (options.verify && options.dry_run) throw Error{Kind::bad_input, "--dry-run writes nothing for --verify to check"};
  if (options.verify) check_options(*options.verify);
}

Receipt convert(const Checkpoint& source, const std::filesystem::path& out, const ConvertOptions& options) {
  check_options(out, options);
  const Destination destination = parse_destination(out);
  const std::set<std::string> superseded = superseded_files(destination, source, options.force);
  const ConversionPlan plan = plan_conversion(source, options.target, destination);
  if (options.dry_run) return plan.receipt;
  if (options.verify) check_options(source, *options.verify);

  StagedOutput staged{destination.folder, destination.scope, superseded};
  Receipt receipt = write_plan(plan, staged, options.threads);
  if (options.verify) {
    const Checkpoint artifact = open_artifact(staged.staged_path(plan.entry_name));
    const Verification verification = verify(source, artifact, *options.verify);
    if (!verification.passed) throw Error{Kind::check_failed, "{}: not written: {}", out, summarize(verification)};
    log_line(summarize(verification));
    receipt.verification = std::make_shared<Json>(verification_json(verification));
  }
  commit_with_receipt(staged, destination.receipt_name, receipt_json(receipt));
  return receipt;
}

void record_verification(const std::filesystem::path& out, const Verification& verification) {
  const Destination destination = parse_destination(out);
  Json receipt = read_receipt(destination.folder / destination.receipt_name);
  receipt["verification"] = verification_json(verification);
  StagedOutput staged{destination.folder, StagedOutput::Scope::files, {destination.receipt_name}};
  commit_with_receipt(staged, destination.receipt_name, receipt);
}

}  // namespace slipway
