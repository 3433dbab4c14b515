#include "jobs/convert.h"

#include <nlohmann/json.hpp>

#include <map>

#include "base/error.h"
#include "base/quoting.h"
#include "cli/command.h"
#include "cli/limit_flags.h"
#include "cli/source_flags.h"
#include "jobs/convert_push.h"
#include "store/push_report.h"
#include "tensor/error_meter.h"

namespace slipway {
namespace {

struct ConvertFlags {
  std::string source;
  SourceOptions source_options;
  std::string out;
  std::string target = "safetensors";
  TargetFlags target_flags;
  ConvertOptions options;
  bool verify = false;
  LimitFlags limits;
  std::optional<std::string> destination;
  PushOptions push;
  bool json = false;
};

/// Empty if nothing was quantized, or nothing written.
std::string describe_largest_error(const Receipt& receipt) {
  const TensorRecord* worst = nullptr;
  double largest = 0;
  for (const TensorRecord& tensor : receipt.tensors) {
    const auto error = tensor.error ? tensor.error->result() : std::nullopt;
    if (!error || error->relative_rms <= largest) continue;
    worst = &tensor;
    largest = error->relative_rms;
  }
  if (worst == nullptr) return {};
  return fmt::format("; the largest relative RMS error is {:.2f}%, in {}", 100 * largest, one_line(worst->name));
}

std::string describe(const Receipt& receipt, const ConvertFlags& flags) {
  std::uint64_t bytes = 0;
  for (const FileRecord& file : receipt.files) bytes += file.size;
  std::string text = fmt::format("{} {}: {}, {}\n", flags.options.dry_run ? "Would write" : "Wrote", flags.out,
                                 receipt.target, format_bytes(bytes));
  std::map<std::string, std::size_t> outcomes;
  for (const TensorRecord& tensor : receipt.tensors) {
    // An adapter's reasons name the tensors that it changed, which would take hundreds of lines.
    const std::string reason = tensor.action == "merged" ? "into the tensors that are written" : tensor.reason;
    ++outcomes[fmt::format("{}: {}", tensor.dtype ? info(*tensor.dtype).name : tensor.action, reason)];
  }
  for (const auto& [outcome, count] : outcomes) text += fmt::format("{:>6} {}\n", count, outcome);
  if (receipt.bits_per_weight) {
    text += fmt::format("{:.2f} bits per weight{}\n", *receipt.bits_per_weight, describe_largest_error(receipt));
  }
  for (const std::string& note : receipt.notes) text += note + '\n';
  return text;
}

void show_choice(const TypeChoice& choice, bool json) {
  if (!json) {
    print_text(tabulate(choice));
  } else if (choice.chosen() == nullptr) {  // No receipt will hold the table.
    print_json({{"target", nullptr}, {"choice", choice_json(choice)}});
  }
}

void show_pushed(const PushedConversion& done, const ConvertFlags& flags) {
  if (flags.json) {
    std::string text;
    write_receipt(done.receipt, [&](std::string_view piece) { text += piece; });
    Json document = parse_json(text, "the receipt");
    document["push"] = push_json(done.pushed.value_or(PushResult{}));
    print_json(document);
  } else if (done.pushed) {
    print_text(describe(done.receipt, flags) + describe_push(*done.pushed, *flags.destination, flags.options.dry_run));
  } else {
    print_text(done.receipt.notes.front() + '\n');
  }
}

int run(const ConvertFlags& flags) {
  ConvertOptions options = flags.options;
  options.target = parse_target(flags.target, flags.target_flags);
  options.limits = parse_limits(flags.limits);
  if (options.limits.max_kl && !flags.verify && !needs_choice(options.target)) {
    throw Error{Kind::bad_input, "--max-kl is the limit for --verify or --to gguf:auto; give one of those too"};
  }
  if (flags.verify) options.verify = VerifyOptions{.max_kl = options.limits.max_kl, .threads = options.threads};
  options.on_choice = [&](const TypeChoice& choice) { show_choice(choice, flags.json); };
  check_options(flags.out, options);
  if (flags.destination) {
    show_pushed(
        convert_and_push({flags.source, flags.source_options, flags.out, options, *flags.destination, flags.push}),
        flags);
    return 0;
  }
  if (flags.push.create_pr || flags.push.is_private || flags.push.message) {
    throw Error{Kind::bad_input, "--create-pr, --private and --message say how to push; give --push DEST too"};
  }

  const Receipt receipt = convert(open_source(flags.source, flags.source_options), flags.out, options);
  if (flags.json) {
    write_receipt(receipt, print_text);
  } else {
    print_text(describe(receipt, flags));
  }
  return 0;
}

}  // namespace

void define_convert(Command& command) {
  auto& flags = command.state<ConvertFlags>();
  command.summary = "Write a model in another format or precision, with a receipt";
  command.add("SOURCE", &flags.source, "A model folder, a weights file, a training run, an adapter or a Hub name");
  command.add("OUT", &flags.out, "A folder, or a file name ending in .gguf");
  command.add("--to TARGET", &flags.target,
              "safetensors, bnb-int8, bnb-nf4, fp8, gguf:f32|f16|bf16|q8_0|q6_k|q5_k_m|q4_k_m|q4_0|auto, or "
              "onnx:f32|f16|int8|int4");
  command.add("--dtype TYPE", &flags.target_flags.dtype,
              "For safetensors, bnb and fp8: store unquantized tensors as f32, f16 or bf16");
  command.add("--max-shard-size SIZE", &flags.target_flags.max_shard_size,
              "For safetensors, bnb and fp8: a shard's limit (default: 5GB)");
  command.add("--modules REGEX", &flags.target_flags.modules, "For bnb and fp8: the linear modules to quantize");
  command.add("--smash-config", &flags.target_flags.smash_config, "For bnb: also write Pruna's smash_config.json");
  command.add("--provider NAME", &flags.target_flags.provider, "For ONNX: cpu (default) or cuda");
  command.add("--allow-nonfinite", &flags.target_flags.allow_nonfinite, "Write weights that are NaN or infinite");
  add_source_flags(command, flags.source_options);
  command.add("--verify", &flags.verify, "Keep the result only if it passes `slipway verify`");
  add_limit_flags(command, flags.limits);
  command.add("--push DEST", &flags.destination, "Then publish the result, as `slipway push` does");
  command.add("--create-pr", &flags.push.create_pr, "With --push to the Hub: open a pull request");
  command.add("--private", &flags.push.is_private, "With --push to the Hub: create the repository as a private one");
  command.add("--message TEXT", &flags.push.message, "With --push: the commit's message");
  command.add("--dry-run", &flags.options.dry_run, "Check and describe the conversion, and write nothing");
  command.add("--force", &flags.options.force, "Replace the model at OUT; other files there stay");
  command.add_threads(flags.options.threads);
  command.add_json(flags.json);
  command.action = [&flags] { return run(flags); };
}

}  // namespace slipway
