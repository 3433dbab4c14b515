#include "release/release.h"

#include <fmt/chrono.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/error_context.h"
#include "base/interrupt.h"
#include "base/progress.h"
#include "base/quoting.h"
#include "convert/source.h"
#include "jobs/convert.h"
#include "model/config.h"
#include "model/model.h"
#include "text/chat_template.h"
#include "text/tokenizer.h"

namespace slipway {
namespace {

constexpr std::size_t stress_requests = 5;

std::size_t count_parameters(const Model& model) {
  std::size_t count = 0;
  for (const auto& [role, parameters] : model.parameters) {
    count += parameters.weight.values() + (parameters.bias ? parameters.bias->values() : 0);
  }
  return count;
}

void require_servable(const Target& target) {
  if (target.format != Target::Format::onnx) return;
  throw Error{
      Kind::bad_input,
      "Slipway's server does not run {0}; write it with `slipway convert SOURCE OUT --to {0} --verify` and load "
      "it with ONNX Runtime or onnxruntime-genai, or ship a gguf: type",
      target_name(target)};
}

/// A model that cannot be released should not cost a download of its weights.
void check_remote_side_files(const std::string& source) {
  std::error_code ignored;
  if (std::filesystem::exists(source, ignored)) return;
  const Checkpoint preview = open_checkpoint(source, Fetch::side_files);
  if (preview.config) within(source + ": config.json", [&] { return read_config(*preview.config); });
  if (has_tokenizer(preview.files)) Tokenizer::load(preview);
  ChatTemplate::load(preview.files);
}

}  // namespace

Release::Release(Submission submission, ReplicaOptions replica, const std::filesystem::path& home)
    : record_{.submission = std::move(submission),
              .timestamp = fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr)))},
      replica_options_{std::move(replica)} {
  require_servable(record_.submission.target);
  check_limits(record_.submission.target, record_.submission.limits);
  workspace_.emplace(home);
}

void Release::ship() {
  const Stage stages[] = {
      {"fetch", [this] { fetch(); }},   {"convert", [this] { convert(); }},           {"verify", [this] { verify(); }},
      {"deploy", [this] { deploy(); }}, {"stress check", [this] { stress_check(); }},
  };
  try {
    run_stages(stages, record_.stages);
    record_.status = "deployed";
  } catch (const Error& error) {
    record_.status = "failed";
    record_.error = error.what();
    record_.url.reset();
    replica_.reset();
    workspace_.reset();
    throw;
  }
}

VerifyOptions Release::verify_options() const {
  return {.max_kl = record_.submission.limits.max_kl, .threads = replica_options_.threads};
}

void Release::fetch() {
  const Submission& submission = record_.submission;
  check_remote_side_files(submission.source);
  source_ = open_source(submission.source, submission.source_options);
  const Model model = bind_model(*source_);
  record_.architecture = model.spec.architecture;
  record_.parameters = count_parameters(model);
  context_length_ = model.spec.context_length;
  Tokenizer::load(*source_);  // Not every target needs one, but the server does.
  chats_ = ChatTemplate::load(source_->files).has_value();
  log_info("  {}, {} parameters", *record_.architecture, format_count(*record_.parameters));
}

void Release::convert() {
  const auto keep_choice = [this](const TypeChoice& choice) {
    record_.choice = choice;
    for (const auto line : std::views::split(tabulate(choice), '\n')) {
      if (!line.empty()) log_info("  {}", std::string_view{line});
    }
  };
  const Receipt receipt = slipway::convert(*source_, workspace_->artifact(),
                                           {.target = record_.submission.target,
                                            .threads = replica_options_.threads,
                                            .limits = record_.submission.limits,
                                            .on_choice = keep_choice});
  std::uint64_t bytes = 0;
  for (const FileRecord& file : receipt.files) bytes += file.size;
  log_info("  {}, {}", receipt.target, format_bytes(bytes));
  for (const std::string& note : receipt.notes) log_info("  {}", note);
}

void Release::verify() {
  const Verification& found = record_.verification.emplace(
      slipway::verify(*source_, open_checkpoint(workspace_->artifact()), verify_options()));
  if (!found.passed) throw Error{Kind::check_failed, "{}", found.failure};
  log_info("  {}", summarize(found));
  record_verification(workspace_->artifact(), found);
  record_.artifact = workspace_->keep(record_.submission.name);
  workspace_.reset();
  source_.reset();
  log_info("  kept in {}", *record_.artifact);
}

void Release::deploy() {
  record_.url = replica_.emplace(*record_.artifact, record_.submission.name, replica_options_).url();
}

void Release::stress_check() {
  LoadTestOptions options{.url = replica_->url(),
                          .model = record_.submission.name,
                          .api_key = replica_options_.api_key,
                          .requests = stress_requests};
  options.input_tokens = std::clamp<std::size_t>(context_length_ / 2, 1, options.input_tokens);
  options.output_tokens = std::clamp<std::size_t>(context_length_ / 4, 1, options.output_tokens);
  const LoadTestResult& result = record_.stress_check.emplace(run_load_test(options));
  std::string report = describe(result, "  ");
  report.pop_back();
  log_line(report);
  // A crash explains failed requests better than their own errors do.
  replica_->require_alive(result.failed() > 0 ? 0.5 : 0);
  require_no_failures(result);
}

void Release::keep_serving() {
  try {
    while (!interrupted()) replica_->require_alive(0.05);
  } catch (const Error& error) {
    // A service manager signals every process of a service at once.
    if (interrupted()) return;
    throw Error{error.kind(), "{}; start it again with: slipway serve {}", error.what(),
                shell_quoted(record_.artifact->native())};
  }
}

std::string Release::curl_example() const {
  Json request{{"model", record_.submission.name}};
  if (chats_) {
    request["messages"].push_back({{"role", "user"}, {"content", "What is the capital of France?"}});
  } else {
    request["prompt"] = "Once upon a time";
  }
  request["max_tokens"] = std::clamp<std::size_t>(context_length_ / 4, 1, 64);
  return fmt::format("curl {} -H 'Content-Type: application/json'{} -d {}",
                     shell_quoted(*record_.url + (chats_ ? "/v1/chat/completions" : "/v1/completions")),
                     replica_options_.api_key.empty() ? "" : R"( -H "Authorization: Bearer $SLIPWAY_API_KEY")",
                     shell_quoted(dump_json(request)));
}

}  // namespace slipway
