#include <nlohmann/json.hpp>

#include <algorithm>

#include "base/format.h"
#include "base/quoting.h"
#include "convert/inspection.h"

namespace slipway {
namespace {

/// The names of the tensors that the scan has something to say about.
struct Findings {
  std::vector<std::string> nan;
  std::vector<std::string> infinite;
  std::vector<std::string> all_zero;
  std::vector<std::string> not_scanned;
};

Findings findings_of(const ModelInspection& model) {
  Findings findings;
  for (const StoredTensor& tensor : model.tensors) {
    if (!tensor.stats) findings.not_scanned.push_back(tensor.name);
    const ValueStats stats = tensor.stats.value_or(ValueStats{});
    if (stats.nan > 0) findings.nan.push_back(tensor.name);
    if (stats.infinite > 0) findings.infinite.push_back(tensor.name);
    if (stats.all_zero) findings.all_zero.push_back(tensor.name);
  }
  return findings;
}

Json model_json(const ModelInspection& model) {
  Json document{{"format", model.format},
                {"path", model.path},
                {"architecture", or_null(model.architecture)},
                {"quantization", or_null(model.quantization)},
                {"parameters", model.parameters},
                {"bytes", model.bytes},
                {"supported", model.spec.has_value()},
                {"why_unsupported", model.spec ? Json{} : Json(model.why_unsupported)},
                {"labels", model.labels.empty() ? Json{} : Json(model.labels)},
                {"base_model", or_null(model.base_model)},
                {"inert_globals", model.inert_globals},
                {"problems", model.problems}};
  if (model.scanned) {
    const Findings found = findings_of(model);
    document["stats"] = {
        {"nan", found.nan}, {"inf", found.infinite}, {"all_zero", found.all_zero}, {"not_scanned", found.not_scanned}};
  }
  Json& tensors = document["tensors"] = Json::array();
  for (const StoredTensor& tensor : model.tensors) {
    tensors.push_back({{"name", tensor.name}, {"dtype", tensor.dtype}, {"shape", tensor.shape}});
    if (const auto& stats = tensor.stats) {
      tensors.back().update({{"nan", stats->nan}, {"inf", stats->infinite}, {"all_zero", stats->all_zero}});
    }
  }
  return document;
}

std::string printable_list(std::vector<std::string> names, std::size_t limit) {
  std::ranges::transform(names, names.begin(), printable_name);
  return names.empty() ? "none" : format_list(names, limit);
}

std::string remarks(const ValueStats& stats) {
  std::string text = stats.all_zero ? "  all zero" : "";
  if (stats.nan > 0) text += fmt::format("  {} NaN", format_count(stats.nan));
  if (stats.infinite > 0) text += fmt::format("  {} Inf", format_count(stats.infinite));
  return text;
}

std::string tensor_table(const ModelInspection& model) {
  constexpr std::size_t max_name_width = 80;
  std::size_t width = 0;
  for (const StoredTensor& tensor : model.tensors) width = std::max(width, tensor.name.size());
  std::string table;
  for (const StoredTensor& tensor : model.tensors) {
    table += fmt::format("{:<{}}  {:<7} {}{}\n", printable_name(tensor.name), std::min(width, max_name_width),
                         tensor.dtype, format_shape(tensor.shape), remarks(tensor.stats.value_or(ValueStats{})));
  }
  return table;
}

std::string summary(const ModelInspection& model) {
  std::string text;
  const auto add = [&](std::string_view label, std::string_view value) {
    text += fmt::format("{:<14}{}\n", label, value);
  };
  add("format", model.format);
  if (model.base_model) add("base model", printable_name(*model.base_model));
  add("architecture", printable_name(model.architecture.value_or("unknown")));
  if (model.quantization) add("quantization", printable_name(*model.quantization));
  add("parameters", format_count(model.parameters));
  add("tensors", fmt::format("{}, {}", format_count(model.tensors.size()), format_bytes(model.bytes)));
  if (const auto& spec = model.spec) {
    add("layers", fmt::format("{}, width {}, MLP {}", spec->layers, spec->width, spec->mlp_width));
    add("heads", fmt::format("{} of size {}, {} for keys and values", spec->heads, spec->head_size, spec->kv_heads));
    const bool is_tied = spec->tied_head && model.labels.empty();
    add("vocabulary", format_count(spec->vocabulary_size) + (is_tied ? ", tied to the head" : ""));
    add("context", format_count(spec->context_length));
    if (!model.labels.empty()) add("classifies as", printable_list(model.labels, 8));
  } else {
    add("unsupported", model.why_unsupported);
  }
  if (!model.inert_globals.empty()) add("inert globals", printable_list(model.inert_globals, SIZE_MAX));
  for (const std::string& problem : model.problems) add("problem", one_line(problem, 1000));
  if (model.scanned) {
    constexpr std::size_t max_names = 8;
    const Findings found = findings_of(model);
    add("with NaN", printable_list(found.nan, max_names));
    add("with Inf", printable_list(found.infinite, max_names));
    add("all zero", printable_list(found.all_zero, max_names));
    if (!found.not_scanned.empty()) add("not scanned", printable_list(found.not_scanned, max_names));
  }
  return text;
}

std::string checkpoint_table(std::span<const RunCheckpoint> checkpoints) {
  constexpr auto row = "{:>10}  {:>10}  {:>10}  {}\n";
  std::string table = fmt::format(row, "step", "weights", "optimizer", "path");
  for (const RunCheckpoint& checkpoint : checkpoints) {
    table += fmt::format(row, checkpoint.step, format_bytes(checkpoint.weight_bytes),
                         format_bytes(checkpoint.optimizer_bytes), printable_name(checkpoint.path));
    for (const std::string& problem : checkpoint.problems)
      table += fmt::format("{:12}{}\n", "", one_line(problem, 1000));
  }
  return table;
}

}  // namespace

Json inspection_json(const Inspection& inspection) {
  Json document{{"format", "run"}, {"architecture", nullptr}, {"parameters", nullptr}, {"tensors", Json::array()}};
  if (inspection.model) document = model_json(*inspection.model);
  for (const RunCheckpoint& checkpoint : inspection.checkpoints) {
    document["checkpoints"].push_back({{"step", checkpoint.step},
                                       {"path", checkpoint.path},
                                       {"weight_bytes", checkpoint.weight_bytes},
                                       {"optimizer_bytes", checkpoint.optimizer_bytes},
                                       {"complete", checkpoint.complete},
                                       {"problems", checkpoint.problems}});
  }
  return document;
}

std::string inspection_text(const Inspection& inspection) {
  std::string text = inspection.model ? tensor_table(*inspection.model) + '\n' + summary(*inspection.model) : "";
  if (!inspection.checkpoints.empty()) text += (text.empty() ? "" : "\n") + checkpoint_table(inspection.checkpoints);
  return text;
}

}  // namespace slipway
