#include "jobs/convert_push.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/progress.h"
#include "base/quoting.h"
#include "convert/destination.h"
#include "convert/run.h"
#include "convert/source_weights.h"
#include "jobs/verify_tensors.h"
#include "store/hub.h"

namespace slipway {
namespace {

bool keeps_every_value(const ConvertPushRequest& request) {
  const SourceOptions& options = request.source_options;
  const Target& target = request.conversion.target;
  return target.format == Target::Format::safetensors && !target.dtype && !options.step && !options.master_weights &&
         !options.lora && options.average.empty();
}

/// The weights that the safetensors are to stand beside. Nothing for any other kind of push.
std::optional<StoredWeights> weights_to_accompany(const ConvertPushRequest& request) {
  if (!request.destination.starts_with("hf://") || !keeps_every_value(request)) return std::nullopt;
  const SourcePlace place = find_source(request.source);
  if (place.folder->address("") != parse_hub_location(request.destination)->text()) return std::nullopt;
  if (place.file.empty() && is_run(place) && !holds_weights(*place.folder)) return std::nullopt;
  StoredWeights weights = find_weights(place, false);
  if (weights.is_zero() || weights.is_adapter() || weights.is_gguf() || weights.is_onnx()) return std::nullopt;
  return weights;
}

bool is_safetensors_name(std::string_view name) {
  return name.ends_with(".safetensors") || name.ends_with(".safetensors.index.json");
}

std::vector<std::string> listed_weight_hashes(const StoredWeights& weights) {
  std::vector<std::string> hashes;
  for (const std::string& name : weights.files()) hashes.push_back(name + weights.folder->listed_sha256(name));
  return hashes;
}

/// Names come from the model's files, so they stand in indented blocks, where Markdown takes them for text.
std::string describe_exact_copy(const StoredWeights& weights, const Receipt& receipt, std::size_t compared) {
  std::string text = fmt::format(
      "This adds the weights in the safetensors format. No file is changed or deleted.\n\n"
      "Slipway compared every value of the new files with the originals: all {} tensors are exactly equal.\n\n"
      "Converted from (SHA-256):\n\n",
      format_count(compared));
  for (const std::string& name : weights.files()) {
    text += fmt::format("    {:<64}  {}\n", weights.folder->listed_sha256(name), one_line(name));
  }
  text += "\nAdded (SHA-256):\n\n";
  for (const FileRecord& file : receipt.files) {
    if (is_safetensors_name(file.path)) text += fmt::format("    {}  {}\n", file.sha256, file.path);
  }
  std::vector<std::string> dropped;
  for (const TensorRecord& tensor : receipt.tensors) {
    if (tensor.action != "written") dropped.push_back(one_line(tensor.name + ": " + tensor.reason));
  }
  if (!dropped.empty()) text += fmt::format("\nNot stored again:\n\n    {}\n", format_list(dropped, 20));
  return text;
}

/// Returns the description for the commit.
std::string prove_exact_copy(const ConvertPushRequest& request, const StoredWeights& weights, const Checkpoint& source,
                             const Receipt& receipt, const std::string& entry) {
  ThreadPool pool{request.conversion.threads};
  const TensorCheck check = check_tensors(source, open_checkpoint(request.out / entry), pool);
  if (!check.failure.empty()) throw Error{Kind::check_failed, "{}: not pushed: {}", request.out, check.failure};
  log_info("All {} tensors are exactly the source's", format_count(check.compared));
  const StoredWeights now = find_weights({find_source(request.destination).folder, weights.file}, false);
  if (listed_weight_hashes(now) != listed_weight_hashes(weights)) {
    throw Error{Kind::environment, "{}: its weights changed during the conversion; run this again with --force",
                request.destination};
  }
  return describe_exact_copy(weights, receipt, check.compared);
}

PushResult push_written(const ConvertPushRequest& request, const Receipt& receipt, const PushOptions& options) {
  if (request.conversion.dry_run) {
    PushResult preview = preview_push(options.only, request.destination, options);
    for (const FileRecord& file : receipt.files) {
      if (std::ranges::contains(options.only, file.path)) preview.uploaded_bytes += file.size;
    }
    return preview;
  }
  try {
    return push(request.out, request.destination, options);
  } catch (const Error&) {
    log_info("{} is written, but not pushed. To go on, run this again with --force{}", request.out,
             options.add_only ? "" : ", or give it to `slipway push`");
    throw;
  }
}

PushedConversion add_safetensors_beside(const StoredWeights& weights, const ConvertPushRequest& request) {
  const std::vector<std::string>& present = weights.folder->files();
  for (const std::string& name :
       {std::string{"model.safetensors.index.json"}, std::string{"model.safetensors"}, weights.file}) {
    if (!is_safetensors_name(name) || !std::ranges::contains(present, name)) continue;
    const std::string note = fmt::format("{} already has {}, so nothing was done.", request.destination, name);
    return {{.target = target_name(request.conversion.target), .notes = {note}}};
  }
  const Checkpoint source = open_source(request.source, {});
  if (source.dequantized_bits > 0) {
    throw Error{Kind::bad_input,
                "{}: is quantized, so its decoded weights would not fit its config; push them to another place",
                request.source};
  }
  Receipt receipt = convert(source, request.out, request.conversion);
  PushOptions options = request.push;
  options.add_only = true;
  options.message = options.message.value_or("Add the weights as safetensors");
  for (const FileRecord& file : receipt.files) {
    if (is_safetensors_name(file.path)) options.only.push_back(file.path);
  }
  if (!request.conversion.dry_run) {
    options.description = prove_exact_copy(request, weights, source, receipt, options.only.back());
  }
  PushResult pushed = push_written(request, receipt, options);
  return {std::move(receipt), std::move(pushed)};
}

}  // namespace

PushedConversion convert_and_push(const ConvertPushRequest& request) {
  preview_push({}, request.destination, request.push);  // A wrong DEST shows before the long work.
  if (const auto weights = weights_to_accompany(request)) return add_safetensors_beside(*weights, request);
  Receipt receipt = convert(open_source(request.source, request.source_options), request.out, request.conversion);
  PushOptions options = request.push;
  for (const FileRecord& file : receipt.files) options.only.push_back(file.path);
  options.only.push_back(parse_destination(request.out).receipt_name);
  PushResult pushed = push_written(request, receipt, options);
  return {std::move(receipt), std::move(pushed)};
}

}  // namespace slipway
