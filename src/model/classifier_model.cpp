#include "model/classifier_model.h"

#include <algorithm>
#include <utility>

#include "base/error_context.h"
#include "model/config_parts.h"
#include "model/families/encoders.h"

namespace slipway {
namespace {

constexpr std::size_t max_labels = 1 << 16;

struct ClassifierFamily {
  const Architecture* architecture;
  families::HeadRules head;
};

ClassifierFamily classifier_family(const Field& config) {
  const Field model_type = config["model_type"];
  if (!model_type) model_type.fail("is missing, so the architecture is unknown");
  std::vector<std::string> known;
  for (const Architecture& decoder : architectures()) {
    if (decoder.model_type == model_type.text()) return {&decoder, {}};
    known.emplace_back(decoder.model_type);
  }
  for (const auto& [body, head] : families::encoders()) {
    if (body.model_type == model_type.text()) return {&body, head};
    known.emplace_back(body.model_type);
  }
  model_type.refuse(format_list(known, known.size()));
}

/// Old checkpoints call a norm's weight and bias gamma and beta.
std::vector<NamedTensor> classifier_tensors(const Checkpoint& checkpoint, const families::HeadRules& head) {
  std::vector<NamedTensor> tensors;
  for (NamedTensor named : checkpoint.tensors) {
    if (named.name.starts_with(head.pretraining_head)) continue;
    for (const auto& [old_end, new_end] : {std::pair{"LayerNorm.gamma", "weight"}, {"LayerNorm.beta", "bias"}}) {
      if (named.name.ends_with(old_end)) named.name.replace(named.name.rfind('.') + 1, std::string::npos, new_end);
    }
    tensors.push_back(std::move(named));
  }
  return tensors;
}

Tensor take_head_tensor(std::vector<NamedTensor>& tensors, const std::string& name, const Shape& shape) {
  const auto found = std::ranges::find(tensors, name, &NamedTensor::name);
  if (found == tensors.end()) {
    throw Error{Kind::bad_input, "the classifier head lacks {}; check that the weights are complete", name};
  }
  Tensor tensor = found->tensor;
  tensors.erase(found);
  if (tensor.shape() != shape) {
    throw Error{Kind::bad_input, "{} is {}, not {}; check that the weights belong to this config and its labels", name,
                format_shape(tensor.shape()), format_shape(shape)};
  }
  if (info(tensor.dtype()).decode == nullptr) {
    throw Error{Kind::bad_input, "{} has the unsupported type {}", name, tensor.dtype()};
  }
  return tensor;
}

Parameters take_head_layer(std::vector<NamedTensor>& tensors, std::string_view module, std::size_t outputs,
                           std::size_t width, bool bias) {
  Parameters layer{take_head_tensor(tensors, fmt::format("{}.weight", module), {outputs, width})};
  if (bias) layer.bias = take_head_tensor(tensors, fmt::format("{}.bias", module), {outputs});
  return layer;
}

/// `rows` is the size of the head, which counts where the config is silent.
std::vector<std::string> read_labels(const Field& config, std::size_t rows) {
  const Field names = config["id2label"];
  std::vector<std::string> labels(names ? names.members(max_labels).size()
                                        : config["num_labels"].optional_integer(1, max_labels).value_or(rows));
  if (labels.empty()) names.fail("has no labels");
  for (std::size_t id = 0; id < labels.size(); ++id) {
    labels[id] = names ? names[std::to_string(id)].text() : fmt::format("LABEL_{}", id);
  }
  return labels;
}

bool is_sequence_class(const Field& name) {
  return name.is_text() && name.text().ends_with("ForSequenceClassification");
}

/// Other classes have heads of the same names and shapes, and read other tokens.
void require_sequence_class(const Field& config) {
  for (const Field& name : config["architectures"].items()) {
    if (!is_sequence_class(name)) {
      name.fail(fmt::format("is {}, and only a class that ends in ForSequenceClassification scores a whole text",
                            json_quoted(name.text())));
    }
  }
}

/// Each norm of a post-norm model becomes the one before whatever follows it.
void move_norms_forward(Model& model) {
  for (std::size_t layer = 0; layer < model.spec.layers; ++layer) {
    std::swap(model.parameters.at({Role::output_norm, 0}), model.parameters.at({Role::attention_norm, layer}));
  }
}

ClassifierModel bind_classifier_with(const Field& config, const Checkpoint& checkpoint) {
  const auto [architecture, head] = classifier_family(config);
  std::vector<NamedTensor> tensors = classifier_tensors(checkpoint, head);
  const std::string scores_name = fmt::format("{}.weight", head.scores_module);
  const auto stored = std::ranges::find(tensors, scores_name, &NamedTensor::name);
  if (stored == tensors.end()) {
    throw Error{Kind::bad_input,
                "has no classifier head ({}), so it cannot score anything; use a model that was trained and saved "
                "with AutoModelForSequenceClassification",
                scores_name};
  }
  require_sequence_class(config);
  ModelSpec spec = within("config.json", [&] { return read_spec(config.json(), *architecture); });
  spec.tied_head = true;
  spec.head_bias = false;

  std::vector<std::string> labels = read_labels(config, std::clamp<std::size_t>(stored->tensor.rows(), 1, max_labels));
  Parameters scores = take_head_layer(tensors, head.scores_module, labels.size(), spec.width, head.bias);
  std::optional<Parameters> pooler_layer;
  if (head.pooler != Pooler::none) {
    pooler_layer = take_head_layer(tensors, head.pooler_module, spec.width, spec.width, true);
  }
  Model body = bind_tensors(std::move(spec), architecture->naming, tensors);
  if (body.spec.normalizes_residual) move_norms_forward(body);

  const Field problem = config["problem_type"];
  const bool multi_label = labels.size() == 1 || (problem && problem.text() == "multi_label_classification");
  return {.body = std::move(body),
          .pooler = head.pooler,
          .pooler_layer = std::move(pooler_layer),
          .scores = std::move(scores),
          .labels = std::move(labels),
          .multi_label = multi_label,
          .padding = config["pad_token_id"].optional_integer(INT64_MIN, INT64_MAX)};
}

}  // namespace

bool is_sequence_classifier(const Checkpoint& checkpoint) {
  if (!checkpoint.config) return false;
  const Field names = Field{"config.json", checkpoint.config}["architectures"];
  return names.is_list() && std::ranges::any_of(names.items(), is_sequence_class);
}

ClassifierModel bind_classifier(const Checkpoint& checkpoint) {
  return within(checkpoint.origin, [&] {
    if (!checkpoint.config) {
      throw Error{Kind::bad_input,
                  "has no config.json, so the architecture is unknown; put the model's beside the weights"};
    }
    return bind_classifier_with({"config.json", checkpoint.config}, checkpoint);
  });
}

}  // namespace slipway
