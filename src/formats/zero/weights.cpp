#include "formats/zero/weights.h"

#include "base/error.h"

namespace slipway {
namespace {

using TensorsByName = std::map<std::string_view, const NamedTensor*>;

TensorsByName by_name(const std::vector<NamedTensor>& tensors) {
  TensorsByName index;
  for (const NamedTensor& named : tensors) {
    if (!index.emplace(named.name, &named).second) {
      throw Error{Kind::bad_input, "lists the parameter {:?} twice", named.name};
    }
  }
  return index;
}

const NamedTensor* find(const TensorsByName& index, std::string_view name) {
  const auto found = index.find(name);
  return found == index.end() ? nullptr : found->second;
}

/// Decides which tensor has the values for a name. Names that get the same one are tied.
class Resolver {
 public:
  Resolver(const ModelStates& model, const std::vector<NamedTensor>& parameters, bool placeholders)
      : model_{model},
        placeholders_{placeholders},
        module_{by_name(model.module.tensors)},
        parameters_{by_name(parameters)} {
    // Early versions save no shared_params, but identical views in the module show the same ties.
    for (const NamedTensor& copy : model.module.tensors) {
      if (const NamedTensor* parameter = find(parameters_, copy.name)) by_view_.emplace(first_name(copy), parameter);
    }
  }

  const NamedTensor& resolve(const std::string& name) const {
    if (const NamedTensor* parameter = find(parameters_, name)) return *parameter;
    const auto tie = model_.owners.find(name);
    const std::string& owner = tie == model_.owners.end() ? name : tie->second;
    if (const NamedTensor* parameter = find(parameters_, owner)) return *parameter;

    const NamedTensor* copy = find(module_, module_.contains(name) ? name : owner);
    if (copy == nullptr || (placeholders_ && copy->tensor.shape() == Shape{0} && !model_.buffer_names.contains(name))) {
      throw Error{Kind::bad_input,
                  "has no values for the parameter {:?}, which is neither trained nor saved as frozen; "
                  "save it again with a newer DeepSpeed, or with the frozen parameters",
                  name};
    }
    const NamedTensor* parameter = find(by_view_, first_name(*copy));
    return parameter != nullptr ? *parameter : *module_.at(first_name(*copy));
  }

 private:
  static std::string_view first_name(const NamedTensor& named) {
    return named.same_as.empty() ? named.name : named.same_as;
  }

  const ModelStates& model_;
  bool placeholders_;
  TensorsByName module_;
  TensorsByName parameters_;
  TensorsByName by_view_;
};

}  // namespace

std::vector<NamedTensor> assemble_state_dict(const ModelStates& model, const std::vector<NamedTensor>& parameters,
                                             bool placeholders) {
  const Resolver resolver{model, parameters, placeholders};
  std::vector<NamedTensor> tensors;
  std::set<std::string_view> added;
  std::map<const NamedTensor*, std::string> first_names;
  const auto add = [&](const std::string& name) {
    if (!added.insert(name).second) return;
    const NamedTensor& values = resolver.resolve(name);
    const auto [first, is_new] = first_names.emplace(&values, name);
    tensors.push_back({name, values.tensor, is_new ? "" : first->second});
  };
  for (const NamedTensor& named : model.module.tensors) add(named.name);
  for (const NamedTensor& named : parameters) add(named.name);
  for (const auto& [alias, owner] : model.owners) {
    // exclude_frozen_parameters leaves ties between parameters that were not saved.
    if (added.contains(owner)) add(alias);
  }
  return tensors;
}

}  // namespace slipway
